"""The Lanczos iteration, one product at a time. SciPy's cannot stop between its restarts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.linalg import eigh_tridiagonal
from torch import Tensor

from landscape.spectra.basis import Basis
from landscape.spectra.operator import Operator, inner, length

_MOST_PASSES = 4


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

    @property
    def residuals(self) -> np.ndarray:
        """‖Hv − θv‖ for each of those eigenvalues θ, and its Ritz vector v."""
        return np.abs(self.betas[-1] * self.ritz[1][-1])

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
    operator: Operator, vector: Tensor, basis: Basis | None = None, grows: bool = False
) -> Iterator[tuple[Tridiagonal, Tensor]]:
    """After each product, yield the matrix so far and the unit vector that was multiplied.

    It works in place in `vector` and one other, and waits for the device once a product. Rounding
    then repeats eigenvalues that have converged, which harms neither the extreme ones nor a
    quadrature. It ends when nothing is left over, or a product is not finite.

    Args:
        basis: The iteration stays orthogonal to it.
        grows: Whether to append each of its own vectors to the basis.
    """
    alphas: list[float] = []
    betas: list[float] = []
    room = operator.size - len(basis or ())
    if basis:
        basis.remove_from(vector)
        basis.remove_from(vector)  # since the first time leaves rounding errors of its own
    vector.div_(length(operator, vector))
    rest = operator.empty().zero_()
    while True:
        operator.add_to(rest, vector)
        alpha = inner(operator, rest, vector)
        rest.addcmul_(vector, alpha.to(vector.dtype), value=-1)
        if basis is not None and grows:
            basis.append(vector)
        removed = basis.remove_from(rest) if basis else torch.zeros_like(alpha)
        diagonal, square, lost = torch.stack([alpha, inner(operator, rest, rest), removed]).tolist()
        for _ in range(_MOST_PASSES):
            if not (basis and lost > square):
                break
            # Most of it lay in the basis, so that part's rounding is a large share of the rest.
            removed = basis.remove_from(rest)
            square, lost = torch.stack([inner(operator, rest, rest), removed]).tolist()
        is_exhausted = lost > square or (grows and len(alphas) + 1 == room)
        alphas.append(diagonal)
        betas.append(0.0 if is_exhausted else length(operator, rest, square))
        tridiagonal = Tridiagonal(np.array(alphas), np.array(betas))
        yield tridiagonal, vector
        if betas[-1] == 0 or not tridiagonal.is_finite:
            return
        vector, rest = rest.div_(betas[-1]), vector.mul_(-betas[-1])
