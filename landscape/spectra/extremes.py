"""The eigenvalues at the ends of the spectrum, to a stated accuracy.

A small residual shows only that *some* eigenvalue is near. So the search goes on until any
eigenvalue further out would have shown itself, unless the random start was so nearly orthogonal
to its eigenvector as happens with probability `risk`.
"""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from landscape.spectra.basis import Basis
from landscape.spectra.lanczos import Tridiagonal, lanczos
from landscape.spectra.operator import Operator, inner, length, times

_ROUNDINGS = 16  # how many roundings of the largest eigenvalue a product is taken to be off by
_GUARD_RISKS = (3 / 4, 1 / 16, 1 / 32, 1 / 32)  # shares of `risk`, for one attempt after another
_LAST_RISK = 1 / 8
_SHORT_GUARD, _PATIENCE = 10, 4  # products


class Eigenvalue(NamedTuple):
    """An estimate of an eigenvalue, and whether it is certified."""

    value: float
    residual: float
    """‖Hv − value · v‖ for the unit vector v that gave the value."""
    converged: bool


_UNKNOWN = Eigenvalue(math.nan, math.nan, False)


Found = tuple[list[Eigenvalue], Tensor | None]
"""Eigenvalues, descending, and perhaps their unit vectors as rows."""


@dataclass
class Search:
    """A search for extreme eigenvalues. One that the operator has seen before is not repeated.

    Args:
        seed: For the random starts.
        max_products: For each eigenvalue.
        max_vectors: The most that one run for several eigenvalues may keep.
    """

    operator: Operator
    seed: tuple[int, ...]
    tol: float
    risk: float
    max_products: int
    max_vectors: int
    products: int = 0
    """How many products the results so far took."""

    def __post_init__(self) -> None:
        self._generator = np.random.default_rng(self.seed)
        self._deflated = 0.0  # the largest eigenvalue, in size, that a run is kept away from

    def ends(self, both: bool) -> list[Eigenvalue]:
        """The largest eigenvalue and, if `both`, the smallest, from one iteration."""
        return self._remembered(("ends", both), lambda: self._ends(both))

    def top(self, count: int) -> list[Eigenvalue]:
        """The largest eigenvalues, descending, each as often as it is repeated."""
        if count == 1:
            return self.ends(both=False)
        with_vectors = self._key(("top", count, True)) in self.operator.results
        return self._remembered(("top", count, with_vectors), lambda: self._top(count, False))[0]

    def top_vectors(self, count: int) -> tuple[list[Eigenvalue], Tensor]:
        """`top`, with orthonormal eigenvectors as rows."""
        found, vectors = self._remembered(("top", count, True), lambda: self._top(count, True))
        return found, self.operator.empty(count).fill_(math.nan) if vectors is None else vectors

    def _key(self, request: tuple[Any, ...]) -> tuple[Any, ...]:
        return *request, self.seed, self.tol, self.risk, self.max_products, self.max_vectors

    def _remembered(self, request: tuple[Any, ...], search: Callable[[], Any]) -> Any:
        before, results = self.products, self.operator.results
        if (key := self._key(request)) not in results:
            self.__post_init__()
            results[key] = search(), self.products - before
        self.products = before + results[key][1]
        return results[key][0]

    def _ends(self, both: bool) -> list[Eigenvalue]:
        for matrix, _ in self._iteration(self.max_products):
            ends = [self._largest(m, self.tol, self.risk) for m in (matrix, -matrix)[: 1 + both]]
            if all(end.converged for end in ends):
                break
        return ends[:1] + [end._replace(value=-end.value) for end in ends[1:]]

    def _top(self, count: int, with_vectors: bool) -> Found:
        return self._from_one_run(count, with_vectors) or self._one_by_one(count)

    def _from_one_run(self, count: int, with_vectors: bool) -> Found | None:
        """None if the vectors do not fit, or the run misses a repeated eigenvalue.

        With the run's basis, H = [[T, b·qᵀ], [q·bᵀ, C]]. If C ≤ c, each eigenvalue of H lies
        between T's and that of [[T, b], [bᵀ, c]]. A second run, from a random start and orthogonal
        to the basis, is the guard that rules out anything in C above c.
        """
        if self.max_vectors <= count:
            return None
        basis, risks, wait = Basis(self.operator), list(_GUARD_RISKS), count
        forecasts: list[float] = []
        most = min(self.max_vectors, count * self.max_products, _longest_run(count))
        for matrix, _ in self._iteration(most, basis, grows=True):
            if not matrix.is_finite:
                return [_UNKNOWN] * count, None
            is_last = len(matrix) == most or matrix.betas[-1] == 0
            if len(matrix) < (count if is_last else wait):
                continue
            if (level := self._highest_harmless(matrix, count)) is None:
                continue
            # Go on while each further product saves the guard more than one.
            forecasts.append(len(matrix) + (steps := self._guard_steps(matrix, level)))
            has_stalled = min(forecasts[:-_PATIENCE], default=math.inf) < min(
                forecasts[-_PATIENCE:]
            )
            if not (is_last or steps <= _SHORT_GUARD or has_stalled):
                continue
            if len(basis) == self.operator.size or self._guard(basis, level, risks.pop(0)):
                values, weights = matrix.ritz[0][::-1][:count], matrix.ritz[1][:, ::-1][:, :count]
                pairs = zip(values.tolist(), matrix.residuals[::-1].tolist(), strict=False)
                found = [Eigenvalue(value, residual, True) for value, residual in pairs]
                return found, basis.mixed(weights) if with_vectors else None
            if not risks:
                break
            wait = len(matrix) * 4 // 3
        return None

    def _highest_harmless(self, matrix: Tridiagonal, count: int) -> float | None:
        """The largest c with which the top values are within `tol`; None if it is too early."""
        values, residuals = matrix.ritz[0], matrix.residuals
        margins = np.array([self._margin(value, values, self.tol) for value in values[-count:]])
        if (residuals[-count:] > margins).any():
            return None
        limits = values[-count:] + margins
        # The c that makes a limit an eigenvalue of [[T, b], [bᵀ, c]]. By interlacing, none can take
        # an eigenvalue past a limit that lies above the next value of T.
        binding = limits[limits < np.append(values[-count:][1:], math.inf)]
        with np.errstate(all="ignore"):
            levels = binding - np.nansum(residuals**2 / (binding[:, None] - values), axis=1)
        return float(min(limits[0], levels.min()))

    def _guard_steps(self, matrix: Tridiagonal, level: float) -> float:
        """A forecast of the guard's length. C's spectrum lies where T's has not settled."""
        values, residuals = matrix.ritz[0], matrix.residuals
        if not (unsettled := residuals > self.tol * abs(level)).any():
            return 0
        low, high = (values - residuals)[unsettled].min(), (values + residuals)[unsettled].max()
        if level <= high:
            return math.inf
        growth = math.acosh(1 + 2 * (level - high) / (high - low))
        return -math.log(self._share(self.risk)) / 2 / growth

    def _guard(self, basis: Basis, level: float, part_of_risk: float) -> bool:
        for matrix, _ in self._iteration(self.max_products, basis):
            if not matrix.is_finite or matrix.ritz[0][-1] >= level:
                return False
            if matrix.rules_out(level, self._share(part_of_risk * self.risk)):
                return True
        return False

    def _one_by_one(self, count: int) -> Found:
        """Each eigenvalue from a run of its own, orthogonal to the vectors found before.

        By Cauchy's interlacing, that bounds it from above, and the operator's restriction to all
        the vectors bounds it from below. Each run is made twice rather than kept.
        """
        operator, basis, found = self.operator, Basis(self.operator), []
        for _ in range(count):
            start = copy.deepcopy(self._generator)
            for matrix, _ in self._iteration(self.max_products, basis):
                if (top := self._largest(matrix, self.tol / 2, _LAST_RISK * self.risk)).converged:
                    break
            if not matrix.is_finite:
                return [_UNKNOWN] * count, None
            self._generator, vector = start, operator.empty().zero_()
            again = self._iteration(len(matrix), basis)
            for weight, (_, part) in zip(matrix.ritz[1][:, -1].tolist(), again, strict=False):
                vector.add_(part, alpha=weight)
            basis.remove_from(vector)
            basis.append(vector.div_(length(operator, vector)))
            found.append(top)
            self._deflated = max(self._deflated, abs(top.value))
        restricted = np.empty((count, count))
        for row in range(count):
            product = times(operator, basis[row])
            restricted[row] = [float(inner(operator, product, basis[i])) for i in range(count)]
        values, weights = (part[..., ::-1] for part in np.linalg.eigh(restricted))
        vectors, eigenvalues = basis.mixed(weights), []
        for value, vector, bound in zip(values.tolist(), vectors, found, strict=True):
            residual = length(operator, times(operator, vector).sub_(vector, alpha=value))
            is_near = bound.value - value <= self._margin(value, values, self.tol / 2)
            eigenvalues.append(Eigenvalue(value, residual, bound.converged and is_near))
        self.products += 2 * count
        return eigenvalues, vectors

    def _iteration(
        self, most: int, basis: Basis | None = None, grows: bool = False
    ) -> Iterator[tuple[Tridiagonal, Tensor]]:
        steps = lanczos(self.operator, self.operator.gaussian(self._generator), basis, grows)
        for step in islice(steps, most):
            self.products += 1
            yield step

    def _largest(self, matrix: Tridiagonal, tol: float, risk: float) -> Eigenvalue:
        if not matrix.is_finite:
            return _UNKNOWN
        values = matrix.ritz[0]
        value, residual = float(values[-1]), float(matrix.residuals[-1])
        margin = self._margin(value, values, tol)
        converged = residual <= margin and matrix.rules_out(value + margin, self._share(risk))
        return Eigenvalue(value, residual, converged)

    def _share(self, risk: float) -> float:
        """A random unit vector has less than this on a given direction with probability `risk`."""
        return math.pi / 2 * risk**2 / self.operator.size

    def _margin(self, value: float, spectrum: np.ndarray, tol: float) -> float:
        """Near zero, no relative accuracy can be had: rounding sets the limit."""
        rounding = (
            _ROUNDINGS
            * torch.finfo(self.operator.dtype).eps
            * np.abs(spectrum).max(initial=self._deflated)
        )
        return float(max(tol / (1 + tol) * abs(value), rounding))


def _longest_run(count: int) -> int:
    """Past this, the eigenvalues lie so close together that more vectors are not worth keeping."""
    return 30 + 10 * count
