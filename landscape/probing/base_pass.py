"""The one pass at w: it gives the loss and gradient, and shows how the model is built."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from landscape.probing import prefix
from landscape.probing.layers import Layer, Trace
from landscape.probing.objective import Objective, Point
from landscape.probing.randomness import RandomState


@dataclass(frozen=True)
class BasePass:
    point: Point
    layers: dict[str, Layer]
    is_chain: bool
    random_state_after: RandomState


def run_base_pass(objective: Objective, trained: Sequence[str]) -> BasePass:
    subject = objective.subject
    seen: dict[str, Any] = {}

    def traced_losses() -> Iterator[Tensor]:
        trace = Trace(subject.named_modules(), subject.named_parameters())
        losses = objective.losses()
        for _ in objective.microbatches:
            with trace.watching():
                loss = next(losses)
            yield loss
        seen["layers"] = trace.layers()
        seen["is_chain"] = trace.is_one_plain_call and prefix.can_share_prefix(subject.model)
        seen["random_state_after"] = objective.random_state.current()

    return BasePass(objective.evaluate({}, trained, traced_losses), **seen)


class RealPass(TorchFunctionMode):
    """Takes the base pass from the training step itself, at its `loss.backward()`.

    `found` stays `None` unless that was the only one, on a CPU, and in full precision.
    """

    def __init__(self, objective: Objective, trained: Sequence[str]) -> None:
        super().__init__()
        self._objective = objective
        self._live = {name: live for name, live in objective.live.items() if name in trained}
        self._trace = Trace(objective.subject.named_modules(), objective.live)
        self._passes: list[BasePass] = []
        self._exact = len(objective.microbatches) == 1 and all(
            live.is_cpu and live.element_size() >= 4 for live in self._live.values()
        )
        self.found: BasePass | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        with self._trace.watching(), self:
            yield
        if self._exact and len(self._passes) == 1:
            (only,) = self._passes
            is_chain = only.is_chain and prefix.can_share_prefix(self._objective.subject.model)
            self.found = replace(only, is_chain=is_chain)

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self._exact = self._exact and not torch.is_autocast_enabled("cpu")
        result = function(*args, **(kwargs or {}))
        if function is Tensor.backward:
            layers, is_chain = self._trace.layers(), self._trace.is_one_plain_call
            point = Point(args[0].detach().reshape(()).clone(), self._gradient())
            drawn = self._objective.random_state.current()
            self._passes.append(BasePass(point, layers, is_chain, drawn))
        return result

    def _gradient(self) -> dict[str, Tensor]:
        """Copied now, before any clipping."""
        return {
            name: torch.zeros_like(live) if live.grad is None else live.grad.to_dense().clone()
            for name, live in self._live.items()
        }
