"""Hessian-vector products from plain gradients: Hv = (∇L(w + hv) − ∇L(w − hv)) / 2h.

Every product checks itself. The gradient must change by as much ahead of w as behind it, which it
does not if the step is too long, is lost in rounding, or crosses a kink such as ReLU's.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from landscape.probing.placement.vectors import Vector, distance, dot, norm
from landscape.probing.replay.plain_pass import PlainPass
from landscape.probing.replay.shifts import Shift

_FIRST_STEP = {torch.float32: 1e-3, torch.float64: 1e-7}  # as a share of the weights' norm
_FACTOR, _MOST_TRIES = 4.0, 5


class _Attempt(NamedTuple):
    error: float
    step: float
    product: Vector


class FiniteDifferences:
    """The products for the parameters in `names`, each to the relative accuracy `tol`.

    It works in the weights' own type, at the memory of a training step, and in float64 if need be.
    """

    def __init__(self, plain: PlainPass, names: Sequence[str], tol: float) -> None:
        self._tol, self._names = tol, names
        self._weights = {n: plain.at.get(n, plain.objective.values[n]) for n in names}
        count = sum(part.numel() for part in self._weights.values())
        self._scale = float(norm(self._weights)) or 0.01 * math.sqrt(count)
        self._typical: float | None = None  # ‖Hu‖, for a random unit vector u
        self._unfrozen: Vector | None = None
        self._work_in(plain)
        self.failure: str | None = None
        """Why the products so far cannot be trusted."""
        self._check()

    def __call__(self, vector: Vector, out: Vector) -> None:
        """Add to `out` the block for the parameters that `vector` names, times `vector`."""
        local = self._plain.objective.placement.local
        for name, part in self.times(vector).items():
            local(out[name]).add_(local(part))

    def times(self, vector: Vector) -> Vector:
        """The product, as a new vector."""
        if self._unfrozen:
            vector = {name: part * self._unfrozen[name] for name, part in vector.items()}
        if not 0 < (length := float(norm(vector))) < math.inf:
            return {name: part * 0 for name, part in vector.items()}
        best = self._best(vector, length)
        if not best.error <= self._tol and self._widen():
            del best
            best = self._best(vector, length)
        if best.error <= self._tol:
            self._step = best.step
        elif not self.failure:
            self.failure = (
                f"finite differences are off by {best.error:.2%} at the best step size, as they "
                "are across kinks such as ReLU's, or if tol is too small for the precision"
            )
        return best.product

    def _check(self) -> None:
        """By a second step size, and by symmetry."""
        placement, generator = self._plain.objective.placement, torch.Generator().manual_seed(0)
        u = {
            name: placement.laid_out(torch.randn(w.shape, generator=generator).to(w.device), w)
            for name, w in self._weights.items()
        }
        if self._unfrozen:
            u = {name: part * self._unfrozen[name] for name, part in u.items()}
        hu = self.times(u)
        size, length = float(norm(hu)), float(norm(u))
        if self.failure or not 0 < size < math.inf:
            return
        self._typical = size / length
        gap = float(distance(hu, self._attempt(u, length, self._step / 2).product)) / size
        asymmetry = abs(float(dot(u, self.times(hu))) / size**2 - 1)  # uᵀH(Hu) is ‖Hu‖²
        if gap <= 3 * self._tol and asymmetry <= 3 * self._tol:
            return
        if self._freeze_entries(u, self._step / length) or self._widen():
            self._check()
        elif gap > 3 * self._tol:
            self.failure = f"finite differences at two step sizes differ by {gap:.2%}"
        else:
            self.failure = (
                f"finite differences are {asymmetry:.2%} from symmetric, so the gradient is not "
                "that of one function, as after detach() or with a straight-through estimator"
            )

    def _freeze_entries(self, u: Vector, h: float) -> bool:
        """Hold fixed the entries that get no gradient, as an embedding's padding row does."""
        if self._unfrozen is not None:
            return False
        self._unfrozen = {name: part != 0 for name, part in self._gradient_at(u, h).items()}
        local = self._plain.objective.placement.local
        return self._plain.objective.ranks.any(
            not all(local(m).all() for m in self._unfrozen.values())
        )

    def _work_in(self, plain: PlainPass) -> None:
        self._plain = plain
        self._dtype = min((p.dtype for p in plain.point.grad.values()), key=lambda t: t.itemsize)
        self._step = _FIRST_STEP[self._dtype] * self._scale

    def _widen(self) -> bool:
        if self.failure or (wide := self._plain.in_float64) is None or wide is self._plain:
            return False
        self._work_in(wide)
        return True

    def _best(self, vector: Vector, length: float) -> _Attempt:
        """From the last good step, look for a shorter one and then for a longer one."""
        best = self._attempt(vector, length, self._step)
        for factor in () if self.failure else (1 / _FACTOR, _FACTOR):
            step, misses = self._step, 0
            for _ in range(_MOST_TRIES):
                if best.error <= self._tol or misses == 2:
                    break
                other = self._attempt(vector, length, step := step * factor)
                misses += not other.error < best.error
                best = other if other.error < best.error or math.isnan(best.error) else best
                del other
        return best

    def _attempt(self, vector: Vector, length: float, step: float) -> _Attempt:
        objective, h = self._plain.objective, step / length
        ahead = self._gradient_at(vector, h)
        behind = self._gradient_at(vector, -h)
        first, last, middle = *map(objective.sketch_of, (ahead, behind)), self._plain.point.grad
        change = float(distance(first, last)) / 2
        bend = float(distance({n: (first[n] + last[n]) / 2 for n in vector}, middle))
        # The weights' rounding is the same on both sides, so the bend does not show it.
        typical = change / step if self._typical is None else self._typical
        rounding = torch.finfo(self._dtype).eps / 4 * self._scale * typical
        size = max(change, typical * step)
        error = (bend + rounding) / size if size else math.inf if bend else 0
        product: dict[str, Tensor] = {n: (ahead.pop(n) - behind.pop(n)).div_(2 * h) for n in vector}
        return _Attempt(error, step, product)

    def _gradient_at(self, vector: Vector, h: float) -> dict[str, Tensor]:
        objective, at = self._plain.objective, self._plain.at
        weights: Vector | Shift
        if at:
            starts = {name: self._weights[name].to(self._dtype) for name in vector}
            weights = {**at, **{n: starts[n].add(vector[n], alpha=h) for n in vector}}
        else:
            parts = {name: objective.placement.local(part) for name, part in vector.items()}
            weights = Shift(parts, dict.fromkeys(vector, h))
        return dict(objective.evaluate(weights, list(vector)).grad)
