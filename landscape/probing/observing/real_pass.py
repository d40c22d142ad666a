"""Take the pass at w from the training step itself, for `reuse_step=True`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from landscape.probing.facts import ModelFacts
from landscape.probing.layers.base_pass import BasePass, new_trace, structure_of
from landscape.probing.layers.trace import Trace
from landscape.probing.placement.ranks import ALONE
from landscape.probing.replay.objective import Objective
from landscape.probing.tensors.randomness import RandomState


class RealPass(TorchFunctionMode):
    """Takes the loss and the model's structure from the training step, at its `loss.backward()`."""

    def __init__(self, objective: Objective, facts: ModelFacts) -> None:
        super().__init__()
        self._objective, self._facts = objective, facts
        self._trace = new_trace(objective) if facts.reads_layers else None
        self._passes: list[tuple[Tensor, Trace | None, RandomState]] = []
        self._is_exact = True

    @staticmethod
    def is_possible(objective: Objective) -> bool:
        is_whole = len(objective.batches) == 1 and objective.batches.weights is None
        is_whole = is_whole and objective.ranks is ALONE
        return is_whole and all(
            p.is_cpu and p.element_size() >= 4 for p in objective.replay.live.values()
        )

    @contextmanager
    def watching(self) -> Iterator[None]:
        if self._trace is None:
            with self:
                yield
        else:
            with self._trace.watching(), self:
                yield

    def with_gradient(self, grad: dict[str, Tensor]) -> BasePass | None:
        """None unless there was just one backward pass, in full precision."""
        if not self._is_exact or len(self._passes) != 1:
            return None
        ((loss, trace, random_state),) = self._passes
        structure = structure_of(self._objective, trace, self._facts) if trace else None
        return BasePass(loss, grad, structure, random_state)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self._is_exact = self._is_exact and not torch.is_autocast_enabled("cpu")
        result = function(*args, **(kwargs or {}))
        if function is Tensor.backward:
            self._is_exact = self._is_exact and args[0].numel() == 1
            loss, trace = args[0].detach().sum(), self._trace and self._trace.so_far()
            self._passes.append((loss, trace, self._objective.replay.random_state.current()))
        return result
