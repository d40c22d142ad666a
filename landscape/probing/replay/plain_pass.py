"""The user's plain forward and backward pass, which any other way of computing must reproduce."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from landscape.probing.placement.vectors import Vector, distance, norm
from landscape.probing.replay.objective import UNMOVED, Objective, Point

_ROUNDINGS = 1024  # that are allowed without asking how much this net amplifies them


@dataclass(frozen=True)
class PlainPass:
    """The loss at w, or at the weights `at`, and a sketch of its gradient."""

    objective: Objective
    point: Point
    leaves_weights_alone: bool = False
    at: Vector = field(default_factory=dict)

    def difference_from(self, other: Point) -> str | None:
        """How a loss and sketches differ from these, if by more than rounding."""
        loss, sketches = self.point.loss, {name: self.point.grad[name] for name in other.grad}
        sizes = abs(float(loss)), float(norm(sketches))
        if not all(size < torch.inf for size in sizes):
            return None  # the metrics will be NaN anyway
        gaps = _gaps(Point(loss, sketches), other)
        for index, (what, size, gap) in enumerate(
            zip(("loss", "gradient"), sizes, gaps, strict=True)
        ):
            if not gap <= _ROUNDINGS * self._eps * size and not gap <= 4 * self._rounding[index]:
                return f"its {what} differs by {gap / size if size else 1:.2%} from a plain pass's"
        return None

    @cached_property
    def is_saturated(self) -> bool:
        """Whether the loss is so small that it may be a difference of nearly equal numbers.

        A cross-entropy's 1 − p then has few right digits, and so have its derivatives.
        """
        return abs(float(self.point.loss)) < _ROUNDINGS * self._eps

    @cached_property
    def in_float64(self) -> "PlainPass | None":
        """The same pass in float64. None if the loss fails there, or is another function."""
        if self._eps == torch.finfo(torch.float64).eps:
            return self
        wide = self.objective.with_numerics(least=torch.float64)
        with suppress(RuntimeError, TypeError, ValueError, AssertionError):
            point = wide.sketch(self.at, list(self.point.grad))
            is_as_small = self.is_saturated and _gaps(self.point, point)[0] < 64 * self._eps
            if point.loss.dtype == torch.float64 and (
                is_as_small or not self.difference_from(point)
            ):
                return PlainPass(wide, point, at=self.at)
        return None

    @cached_property
    def _eps(self) -> float:
        return max(torch.finfo(part.dtype).eps for part in self.point.grad.values())

    @cached_property
    def _rounding(self) -> tuple[float, float]:
        names = list(self.point.grad)
        # A loss may work in float32 inside, whatever the weights' type.
        moved = jittered(self.objective, names, 64 * torch.finfo(torch.float32).eps, self.at)
        return _gaps(self.point, self.objective.sketch(moved, names))


def jittered(
    objective: Objective, names: Sequence[str], by: float, at: Vector = UNMOVED
) -> dict[str, Tensor]:
    """The weights, each changed by the share `by` with a random sign, as rounding would.

    That can move a gradient by far more than `by`: one ReLU that flips changes whole rows.
    """
    placement, generator, moved = objective.placement, torch.Generator().manual_seed(0), {}
    for name in names:
        value = at.get(name, objective.values[name])
        signs = torch.randint(2, value.shape, generator=generator, dtype=torch.int8)
        factors = signs.to(placement.local(value)).mul_(2 * by).add_(1 - by)
        moved[name] = value * placement.laid_out(factors, value)
    return moved


def _gaps(one: Point, other: Point) -> tuple[float, float]:
    return abs(float(one.loss) - float(other.loss)), float(distance(one.grad, other.grad))
