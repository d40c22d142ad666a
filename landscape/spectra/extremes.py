"""The eigenvalues at the ends of the spectrum, to a stated accuracy.

A small residual shows only that *some* eigenvalue is near. So the search goes on until any
eigenvalue further out would have shown itself, unless the random start was so nearly orthogonal
to its eigenvector as happens with probability `risk`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from landscape.spectra.lanczos import Tridiagonal, lanczos
from landscape.spectra.operator import Operator, inner, length

_ROUNDINGS = 16  # how many roundings of the largest eigenvalue a product is taken to be off by


class Eigenvalue(NamedTuple):
    value: float
    residual: float
    """‖Hv − value · v‖ for the unit vector v that gave the value."""
    converged: bool


_UNKNOWN = Eigenvalue(math.nan, math.nan, False)


@dataclass
class Search:
    """Counts its products. `max_products` limits those of each eigenvalue."""

    operator: Operator
    generator: np.random.Generator
    tol: float
    risk: float
    max_products: int
    products: int = 0

    def ends(self, both: bool) -> list[Eigenvalue]:
        """The largest eigenvalue and, if `both`, the smallest, from one iteration."""
        for matrix in self._iteration():
            ends = [self._largest(side, self.tol) for side in (matrix, -matrix)[: 1 + both]]
            if all(end.converged for end in ends):
                break
        return ends[:1] + [end._replace(value=-end.value) for end in ends[1:]]

    def top(self, count: int) -> list[Eigenvalue]:
        """The largest eigenvalues, descending, each as often as it is repeated."""
        return self._top(count)[0]

    def top_vectors(self, count: int) -> tuple[list[Eigenvalue], list[Tensor]]:
        """`top`, with orthonormal eigenvectors. Each residual is that of the vector returned."""
        found, basis, mixtures = self._top(count)
        if not basis:
            return found, [self.operator.gaussian(self.generator) * math.nan] * count
        vectors = [_mixed(basis, weights) for weights in mixtures.T]
        residuals = (
            length(self.operator @ vector - each.value * vector)
            for each, vector in zip(found, vectors, strict=True)
        )
        self.products += count
        return [e._replace(residual=r) for e, r in zip(found, residuals, strict=True)], vectors

    def _top(self, count: int) -> tuple[list[Eigenvalue], list[Tensor], np.ndarray]:
        """Also a basis of the eigenvectors' space, and their coordinates in it, as columns.

        One iteration sees a repeated eigenvalue once, so each gets its own, orthogonal to the
        vectors found before. By Cauchy's interlacing, that bounds it from above, and the
        operator's restriction to all the vectors bounds it from below.
        """
        vectors: list[Tensor] = []
        found = []
        for _ in range(count):
            basis = list(vectors)
            for matrix in self._iteration(basis):
                if (estimate := self._largest(matrix, self.tol / 2)).converged:
                    break
            if not matrix.is_finite:
                return [_UNKNOWN] * count, [], np.empty(0)
            vectors.append(_mixed(basis[len(vectors) :], matrix.ritz[1][:, -1]))
            found.append(estimate)
        products = (self.operator @ vector for vector in vectors)
        restricted = np.array([[inner(product, v) for v in vectors] for product in products])
        self.products += count
        values = np.linalg.eigvalsh(restricted)[::-1]
        margins = [self._margin(value, values, self.tol / 2) for value in values]
        eigenvalues = [
            Eigenvalue(value, each.residual, each.converged and each.value - value <= margin)
            for value, margin, each in zip(values.tolist(), margins, found, strict=True)
        ]
        return eigenvalues, vectors, np.linalg.eigh(restricted)[1][:, ::-1]

    def _iteration(self, basis: list[Tensor] | None = None) -> Iterator[Tridiagonal]:
        start = self.operator.gaussian(self.generator)
        for matrix in islice(lanczos(self.operator, start, basis), self.max_products):
            self.products += 1
            yield matrix

    def _largest(self, matrix: Tridiagonal, tol: float) -> Eigenvalue:
        if not matrix.is_finite:
            return _UNKNOWN
        values, vectors = matrix.ritz
        value, residual = float(values[-1]), float(abs(matrix.betas[-1] * vectors[-1, -1]))
        margin = self._margin(value, values, tol)
        # A random unit vector has less than this on a given direction with probability `risk`.
        share = math.pi / 2 * self.risk**2 / self.operator.size
        converged = residual <= margin and matrix.rules_out(value + margin, share)
        return Eigenvalue(value, residual, converged)

    def _margin(self, value: float, spectrum: np.ndarray, tol: float) -> float:
        """Near zero, no relative accuracy can be had: rounding sets the limit."""
        rounding = _ROUNDINGS * torch.finfo(self.operator.dtype).eps * np.abs(spectrum).max()
        return float(max(tol / (1 + tol) * abs(value), rounding))


def _mixed(vectors: list[Tensor], weights: np.ndarray) -> Tensor:
    parts = (weight * vector for weight, vector in zip(weights.tolist(), vectors, strict=True))
    return sum(parts, torch.zeros_like(vectors[0]))
