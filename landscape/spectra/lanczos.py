"""The Lanczos iteration, one product at a time. SciPy's cannot stop between its restarts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh_tridiagonal
from torch import Tensor

from landscape.spectra.operator import Operator, inner, length


@dataclass(frozen=True)
class Tridiagonal:
    """The operator as the first few Lanczos vectors see it."""

    alphas: np.ndarray
    betas: np.ndarray
    """The off-diagonal, then the length of what the last product left over."""

    def __len__(self) -> int:
        return len(self.alphas)

    def __neg__(self) -> "Tridiagonal":
        return Tridiagonal(-self.alphas, self.betas)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.alphas).all() and np.isfinite(self.betas).all())

    @cached_property
    def ritz(self) -> tuple[np.ndarray, np.ndarray]:
        """Its eigenvalues, ascending, and its eigenvectors as columns."""
        return eigh_tridiagonal(self.alphas, self.betas[:-1])

    def rules_out(self, level: float, share: float) -> bool:
        """Whether less than `share` of the start's squared length lies on eigenvalues ≥ `level`.

        Above the Ritz values, that share is at most 1 / Σⱼ pⱼ(level)², where the pⱼ are the
        orthonormal polynomials of the iteration (the Chebyshev–Markov–Stieltjes inequality).
        """
        before, value, total, beta_before = 0.0, 1.0, 1.0, 0.0
        for alpha, beta in zip(self.alphas.tolist(), self.betas.tolist(), strict=True):
            if beta == 0:
                return True
            before, value = value, ((level - alpha) * value - beta_before * before) / beta
            total, beta_before = total + value * value, beta
            if total * share > 1:
                return True
        return False


def lanczos(
    operator: Operator, start: Tensor, basis: list[Tensor] | None = None
) -> Iterator[Tridiagonal]:
    """Yield after each product, until nothing is left over or a product is not finite.

    Only the last two vectors are kept. Rounding then repeats eigenvalues that have converged,
    which harms neither the extreme ones nor a quadrature. Given an orthonormal `basis`, the
    iteration stays orthogonal to it instead, and appends its own vectors.
    """
    alphas: list[float] = []
    betas: list[float] = []
    previous = None
    vector = _orthogonal_to(basis or [], start)
    vector = vector / length(vector)
    while True:
        rest = operator @ vector
        if previous is not None:
            rest.sub_(previous, alpha=betas[-1])
        alphas.append(inner(rest, vector))
        if math.isfinite(alphas[-1]):
            rest.sub_(vector, alpha=alphas[-1])
        if basis is not None:
            basis.append(vector)
            rest = _orthogonal_to(basis, rest)
        betas.append(0.0 if len(basis or []) == operator.size else length(rest))
        tridiagonal = Tridiagonal(np.array(alphas), np.array(betas))
        yield tridiagonal
        if betas[-1] == 0 or not tridiagonal.is_finite:
            return
        previous, vector = vector, rest.div_(betas[-1])


def _orthogonal_to(basis: list[Tensor], vector: Tensor) -> Tensor:
    for other in basis * 2:  # twice, because one pass leaves rounding errors of its own
        vector = vector - inner(vector, other) * other
    return vector
