"""Compare the probe's gradient with the one that the loop's own backward passes produced."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from landscape.probing.observing.observer import StepObserver
from landscape.probing.placement.vectors import Vector
from landscape.probing.replay.objective import Objective
from landscape.probing.replay.plain_pass import jittered
from landscape.probing.tensors.sketches import sample_in

_FLOAT32_EPS = torch.finfo(torch.float32).eps


class Disagreement(NamedTuple):
    """How the loop's gradient differs from the probe's."""

    error: float
    """Relative to the probe's gradient, after `scale` is taken out."""
    scale: float
    """The factor between the two gradients that the loop does not undo; 1 if there is none."""
    parameters: list[str]
    """Those that differ most come first."""


class GradientComparison:
    """A comparison of the loop's gradient with the `sketches` of the objective's at w."""

    def __init__(self, observer: StepObserver, objective: Objective, sketches: Vector) -> None:
        self._observer, self._objective, self._sketches = observer, objective, sketches
        seen = {
            n: observer.sketches[n] if n in observer.sketches else 0 * part
            for n, part in self._sketches.items()
        }
        self._ours, self._theirs = _joined(sketches), _joined(seen) / observer.loss_scale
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
        ends = np.cumsum([len(part) for part in self._sketches.values()])[:-1]
        gaps = dict(
            zip(self._sketches, map(np.linalg.norm, np.split(theirs - ours, ends)), strict=True)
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
        """How far rounding can move this gradient, relative to its size. Costs a pass."""
        names = list(self._sketches)
        moved = jittered(self._objective, names, max(self._eps(), 64 * self._eps_of_weights()))
        return 4 * self._error(_joined(self._objective.sketch(moved, names).grad))

    def _error(self, other: np.ndarray) -> float:
        gap = float(np.linalg.norm(other - self._ours))
        return gap / self._size if self._size else math.inf if gap else 0

    def _least_tolerance(self) -> float:
        return max(4 * self._eps(), 256 * _FLOAT32_EPS)

    def _eps_of_weights(self) -> float:
        return max(torch.finfo(part.dtype).eps for part in self._sketches.values())

    def _eps(self) -> float:
        """Of the narrowest type that the loop computed in."""
        types = {self._objective.replay.live[name].dtype for name in self._sketches}
        types |= self._objective.placement.compute_types
        types |= self._objective.numerics.weight_types & {torch.float16, torch.bfloat16}  # frozen
        for kind in (torch.float16, torch.bfloat16):  # autocast leaves gradients that fit its type
            if any(
                _fits(sample_in(theirs), kind) and not _fits(sample_in(self._sketches[name]), kind)
                for name, theirs in self._observer.single_sketches.items()
                if name in self._sketches and self._objective.values[name].ndim > 1
            ):
                types.add(kind)
        return max(self._observer.product_eps, *(torch.finfo(kind).eps for kind in types))

    def _is_undone(self, scale: float, tolerance: float) -> bool:
        """Whether the loop itself divided its gradient by just this factor before the update."""
        given = self._observer.at_update
        if not given or not (after := np.linalg.norm(_joined(given))):
            return False
        before = np.linalg.norm(_joined({name: self._observer.sketches[name] for name in given}))
        return bool(abs(before / self._observer.loss_scale / after / scale - 1) <= tolerance)


def _joined(sketches: Mapping[str, Tensor]) -> np.ndarray:
    return torch.cat(list(sketches.values())).double().cpu().numpy()


def _fits(sample: Tensor, kind: torch.dtype) -> bool:
    return bool(sample.any()) and torch.equal(sample.to(kind).to(sample.dtype), sample)
