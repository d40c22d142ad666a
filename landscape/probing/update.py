"""The weights after a step, copied only if a metric needs them."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from landscape.probing.optimizers import OptimizerState
from landscape.probing.placement.vectors import Baseline, Vector, distance_after_step
from landscape.probing.replay.objective import Objective
from landscape.probing.tensors.dtypes import at_least, clone_at_least

_ROUNDING = 1e-5  # of a step's length


class Update:
    """The weights after a step. Call `keep` before the live parameters change again."""

    def __init__(
        self, live: Mapping[str, Tensor], states: Callable[[str], OptimizerState] | None = None
    ) -> None:
        self.states = states
        self._weights = {name: parameter.detach() for name, parameter in live.items()}
        self._is_kept = False
        self.was_gradient_step: Callable[[Update], bool] = lambda update: False

    @cached_property
    def is_along_gradient(self) -> bool:
        """Whether it moved the weights by −lr · g, up to rounding."""
        return self.was_gradient_step(self)

    def optimizer_state(self, name: str) -> OptimizerState:
        if self.states is None:
            raise ValueError("the optimiser has moved on; read its state before you yield")
        return self.states(name)

    def to_read(self) -> Vector:
        if any(at_least(part.dtype) != part.dtype for part in self._weights.values()):
            self.keep()
        return self._weights

    @torch.inference_mode(False)
    def keep(self) -> Vector:
        if not self._is_kept:
            self._weights = {name: clone_at_least(part) for name, part in self._weights.items()}
            self._is_kept = True
        return self._weights


def is_gradient_step(
    update: Update, objective: Objective, grad: Vector, lrs: Mapping[str, float], error: float
) -> bool:
    """Whether the update is −lr · `grad`, given the relative `error` of the loop's own gradient."""
    after, groups = update.to_read(), defaultdict[Any, dict[str, Tensor]](dict)
    for name, lr in lrs.items():
        groups[lr, objective.replay.live[name].dtype][name] = objective.values[name]
    gaps = (distance_after_step(w, grad, -lr, after, kind) for (lr, kind), w in groups.items())
    if not (gap := math.hypot(*gaps)) > 0:
        return True
    steps = (lr * Baseline({n: grad[n] for n in w}).norm for (lr, _), w in groups.items())
    allowed = (_ROUNDING + 2 * error) * math.hypot(*steps)
    eps = max(torch.finfo(objective.replay.live[name].dtype).eps for name in lrs)
    # An error of δ in a step moves the rounded weight by one unit with probability δ / unit.
    units = eps * Baseline({name: objective.values[name] for name in lrs}).norm
    return not gap > allowed + math.sqrt(allowed * units)
