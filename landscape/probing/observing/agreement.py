"""Compare the probe's gradient with the one that the loop's own backward passes produced."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from landscape.probing.observing.observer import StepObserver
from landscape.probing.observing.sketches import sample_in, sketch
from landscape.probing.placement.vectors import Vector
from landscape.probing.replay.objective import Objective

_FLOAT32_EPS = torch.finfo(torch.float32).eps
_LEAST_SURE_LOSS_SCALE = 64


class Disagreement(NamedTuple):
    error: float
    """Relative to the probe's gradient, after `scale` is taken out."""
    scale: float
    """The factor between the two gradients that the loop does not undo; 1 if there is none."""
    parameters: list[str]
    """Those that differ most come first."""


class GradientComparison:
    """A comparison of the loop's gradient with `grad`, which is the objective's at w."""

    def __init__(self, observer: StepObserver, objective: Objective, grad: Vector) -> None:
        self._observer, self._objective, self._grad = observer, objective, grad
        self._sketches = self._sketched(grad)
        seen = {
            n: observer.sketches[n] if n in observer.sketches else 0 * part
            for n, part in self._sketches.items()
        }
        self._ours, self._theirs = _joined(self._sketches), _joined(seen)
        self._size = float(np.linalg.norm(self._ours))

    def disagreement(self, rounding: float = 0) -> Disagreement | None:
        """None if they agree up to rounding, or if the step overflowed.

        `rounding` is a further relative error to allow.
        """
        ours, theirs = self._ours, self._theirs
        if np.array_equal(ours, theirs) or self.has_overflowed:
            return None
        tolerance = max(rounding, self._least_tolerance())
        if (error := self._error(theirs)) <= tolerance:
            return None
        fitted = float(theirs @ ours) / self._size**2 if self._size else 0
        if fitted and self._error(theirs / fitted) <= min(tolerance, 0.5):
            undone = self._is_undone(fitted, tolerance)
            return None if undone else Disagreement(self._error(theirs / fitted), fitted, [])
        if loss_scale := self._loss_scale(fitted):
            theirs = theirs / loss_scale
            if (error := self._error(theirs)) <= tolerance:
                return None
        ends = np.cumsum([len(part) for part in self._sketches.values()])[:-1]
        gaps = dict(
            zip(self._grad, map(np.linalg.norm, np.split(theirs - ours, ends)), strict=True)
        )
        worst = sorted(gaps, key=lambda name: -gaps[name])
        return Disagreement(error, 1, [n for n in worst if gaps[n] >= 0.01 * gaps[worst[0]]])

    @property
    def has_overflowed(self) -> bool:
        return not math.isfinite(self._size + np.linalg.norm(self._theirs))

    @property
    def angle(self) -> float:
        """Between the two gradients, whatever their scales. NaN if the step overflowed."""
        with np.errstate(all="ignore"):
            ours, theirs = (g / np.linalg.norm(g) for g in (self._ours, self._theirs))
            return float(2 * np.arcsin(np.linalg.norm(ours - theirs).clip(max=2) / 2))

    def effect_of_rounding(self) -> float:
        """How far rounding can move this gradient, relative to its size. Costs a pass.

        That may be far more than the rounding itself: one ReLU that flips changes whole rows.
        """
        jitter = max(self._eps(), 64 * self._eps_of_weights())
        placement = self._objective.placement
        generator, moved = torch.Generator().manual_seed(0), {}
        for name in self._grad:
            value = self._objective.values[name]
            signs = (
                torch.randint(2, value.shape, generator=generator).to(placement.local(value)) * 2
                - 1
            )
            moved[name] = value * placement.laid_out(signs.mul_(jitter).add_(1), value)
        grad = self._objective.evaluate(moved, list(moved)).grad
        return 4 * self._error(_joined(self._sketched(grad)))

    def _sketched(self, grad: Vector) -> dict[str, Tensor]:
        placement = self._objective.placement
        return placement.pooled({n: sketch(placement.local(part)) for n, part in grad.items()})

    def _error(self, other: np.ndarray) -> float:
        gap = float(np.linalg.norm(other - self._ours))
        return gap / self._size if self._size else math.inf if gap else 0

    def _least_tolerance(self) -> float:
        return max(4 * self._eps(), 256 * _FLOAT32_EPS)

    def _eps_of_weights(self) -> float:
        return max(torch.finfo(part.dtype).eps for part in self._grad.values())

    def _eps(self) -> float:
        """Of the narrowest type that the loop computed in."""
        types = {self._objective.replay.live[name].dtype for name in self._grad}
        types |= self._objective.placement.compute_types
        for kind in (torch.float16, torch.bfloat16):  # autocast leaves gradients that fit its type
            if any(
                _fits(sample_in(theirs), kind) and not _fits(sample_in(self._sketches[name]), kind)
                for name, theirs in self._observer.single_sketches.items()
                if name in self._grad and self._grad[name].ndim > 1
            ):
                types.add(kind)
        return max(self._observer.product_eps, *(torch.finfo(kind).eps for kind in types))

    def _divisor(self) -> float | None:
        """What the loop divided its gradient by before the update, in unscaling and clipping."""
        given = self._observer.at_update
        if not given or not (after := np.linalg.norm(_joined(given))):
            return None
        return float(
            np.linalg.norm(_joined({n: self._observer.sketches[n] for n in given})) / after
        )

    def _is_undone(self, scale: float, tolerance: float) -> bool:
        divisor = self._divisor()
        if divisor is not None and abs(divisor / scale - 1) <= tolerance:
            return True
        return bool(scale > 0 and abs(self._loss_scale(scale) / scale - 1) <= tolerance)

    def _loss_scale(self, roughly: float) -> float:
        """The power of two that a `GradScaler` seems to have used, or 0."""
        if not 1.5 < roughly < math.inf:
            return 0
        scale, divisor = 2.0 ** round(math.log2(roughly)), self._divisor()
        if divisor is None:
            return scale if scale >= _LEAST_SURE_LOSS_SCALE else 0
        # Clipping would also hide a loop that adds up its microbatches' losses.
        is_sum = scale == len(self._objective.batches)
        return scale if divisor >= 0.99 * scale and not is_sum else 0


def _joined(sketches: Mapping[str, Tensor]) -> np.ndarray:
    return torch.cat(list(sketches.values())).double().cpu().numpy()


def _fits(sample: Tensor, kind: torch.dtype) -> bool:
    return bool(sample.any()) and torch.equal(sample.to(kind).to(sample.dtype), sample)
