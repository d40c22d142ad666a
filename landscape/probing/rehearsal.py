"""The update that a checkpoint's optimiser would make, taken on a copy once a metric asks."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from torch import Tensor

from landscape.probing.optimizers import OptimizerState, are_plain_sgd, optimizer_state, settings_in
from landscape.probing.placement.vectors import Vector
from landscape.probing.update import Update


class Rehearsal(Update):
    def __init__(
        self, optimizers: Sequence[Any], live: Mapping[str, Tensor], grad: Callable[[], Vector]
    ) -> None:
        self._optimizers, self._live, self._grad = optimizers, live, grad
        self.was_gradient_step = lambda update: are_plain_sgd(optimizers)

    def to_read(self) -> Vector:
        return self._taken.to_read()

    def keep(self) -> Vector:
        return self._taken.keep()

    def optimizer_state(self, name: str) -> OptimizerState:
        return self._taken.optimizer_state(name)

    @cached_property
    def _taken(self) -> Update:
        optimizers, copies = copy.deepcopy((self._optimizers, self._live))
        for name, part in self._grad().items():
            copies[name].grad = part.to(copies[name].dtype, copy=True)
        settings = settings_in([g for each in optimizers for g in each.param_groups], copies)
        for optimizer in optimizers:
            optimizer.step()
        for parameter in copies.values():
            parameter.grad = None
        return Update(copies, partial(optimizer_state, optimizers, copies, settings))
