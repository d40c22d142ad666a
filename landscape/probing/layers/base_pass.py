"""The one pass at w: it gives the loss and gradient, and shows how the model is built."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from landscape.probing.layers import prefix
from landscape.probing.layers.normalisers import is_normaliser
from landscape.probing.layers.trace import Layer, Trace
from landscape.probing.placement.ranks import ALONE
from landscape.probing.replay.objective import Objective, Point
from landscape.probing.tensors.copies import tensors_in
from landscape.probing.tensors.randomness import RandomState


class Structure(NamedTuple):
    layers: dict[str, Layer]
    is_chain: bool


@dataclass(frozen=True)
class BasePass:
    point: Point
    structure: Structure | None
    random_state_after: RandomState


def run_base_pass(objective: Objective, trained: Sequence[str]) -> BasePass:
    seen: dict[str, Any] = {"structure": None}

    def watched_losses() -> Iterator[Tensor]:
        if objective.tracked.reads_layers:
            trace = _trace(objective)
            yield from objective.losses(trace.watching)
            seen["structure"] = _structure(objective, trace)
        else:
            yield from objective.losses()
        if objective.tracked.changes_own_weights is None:
            is_sharded = objective.tracked.parallelism.is_sharded  # then it sees only copies
            has_changed = not is_sharded and _has_changed_weights(objective, trained)
            objective.tracked.changes_own_weights = objective.ranks.any(has_changed)
        seen["random_state_after"] = objective.random_state.current()

    return BasePass(objective.evaluate({}, trained, watched_losses), **seen)


def find_structure(objective: Objective) -> Structure:
    with objective.model_at(), torch.enable_grad():
        trace = _trace(objective)
        for loss in objective.losses(trace.watching):
            del loss  # and its graph, before the next one is built
        return _structure(objective, trace)


def _has_changed_weights(objective: Objective, trained: Sequence[str]) -> bool:
    """Or could have, from a tensor that a parameter carries."""
    present = objective.tracked.named_parameters()
    return any(
        not present[name].equal(objective.values[name])
        or any(True for _ in tensors_in(vars(present[name])))
        for name in trained
    )


def _trace(objective: Objective) -> Trace:
    return Trace(objective.tracked.named_modules(), objective.tracked.named_parameters())


def _structure(objective: Objective, trace: Trace) -> Structure:
    tracked = objective.tracked
    layers = trace.layers(lambda module: is_normaliser(module, tracked.normalisers))
    return Structure(layers, trace.is_one_plain_call and prefix.can_share_prefix(tracked.model))


class RealPass(TorchFunctionMode):
    """Takes the loss and the model's structure from the training step, at its `loss.backward()`."""

    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self._objective = objective
        self._trace = _trace(objective) if objective.tracked.reads_layers else None
        self._passes: list[tuple[Tensor, Trace | None, RandomState]] = []
        self._is_exact = True

    @staticmethod
    def is_possible(objective: Objective) -> bool:
        is_whole = len(objective.microbatches) == 1 and objective.weights is None
        is_whole = is_whole and objective.ranks is ALONE
        return is_whole and all(p.is_cpu and p.element_size() >= 4 for p in objective.live.values())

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
        structure = _structure(self._objective, trace) if trace else None
        return BasePass(Point(loss, grad), structure, random_state)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self._is_exact = self._is_exact and not torch.is_autocast_enabled("cpu")
        result = function(*args, **(kwargs or {}))
        if function is Tensor.backward:
            self._is_exact = self._is_exact and args[0].numel() == 1
            loss, trace = args[0].detach().sum(), self._trace and self._trace.so_far()
            self._passes.append((loss, trace, self._objective.random_state.current()))
        return result
