"""The weights after a step, copied only if a metric needs them."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from landscape.probing.optimizers import OptimizerState
from landscape.probing.precision import at_least, clone_at_least
from landscape.probing.vectors import Vector


class Update:
    """Reads the live parameters, so call `keep` before they change again."""

    def __init__(
        self, live: Mapping[str, Tensor], states: Callable[[str], OptimizerState] | None = None
    ) -> None:
        self.states = states
        self._weights = {name: parameter.detach() for name, parameter in live.items()}
        self._is_kept = False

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
