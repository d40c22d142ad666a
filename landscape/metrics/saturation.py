import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from landscape.metrics.settings import check_fraction
from landscape.probing import Probe
from landscape.results import labelled

_STEEPEST_GELU, _STEEPEST_SILU = 1.128904145, 1.099839320  # at x = √2 and x ≈ 2.3994


def _gelu_slope(x: Tensor) -> Tensor:
    return torch.special.ndtr(x) + x * (-x * x / 2).exp() / math.sqrt(math.tau)


# Each nonlinearity's slope at x, as a share of its steepest.
_SLOPES: dict[str, Callable[[Tensor], Tensor]] = {
    "sigmoid": lambda x: (x / 2).cosh() ** -2,
    "tanh": lambda x: x.cosh() ** -2,
    "relu": lambda x: (x > 0).to(x.dtype),
    "gelu": lambda x: _gelu_slope(x) / _STEEPEST_GELU,
    "silu": lambda x: x.sigmoid() * (1 + x * (-x).sigmoid()) / _STEEPEST_SILU,
}


@dataclass
class Saturation:
    """The shares of `saturated` activations and `dead` units at each nonlinearity.

    Sigmoid, tanh, ReLU, GELU and SiLU count, as modules or as functions. An activation is
    saturated where the slope is under `slope` times the steepest. A unit is dead if that is so
    for every example and position of the batch. Each call is named after the module that makes
    it, with `#2` for its second, and so on. A model that calls none of them is an error.

    `channel_axis` is by default the last axis of a sequence, and otherwise the second.
    """

    slope: float = 0.1
    channel_axis: int | None = None

    def __post_init__(self) -> None:
        check_fraction("slope", self.slope)

    def __call__(self, probe: Probe) -> dict[str, Any]:
        flat: dict[str, list[Tensor]] = {}

        def note(name: str, kind: str, x: Tensor) -> None:
            x = x.reshape(-1, 1) if x.ndim < 2 else x
            axis = (-1 if x.ndim == 3 else 1) if self.channel_axis is None else self.channel_axis
            x = x.movedim(axis, -1).flatten(0, -2)
            is_flat = (_SLOPES[kind](x) < self.slope).to(x.dtype)
            flat.setdefault(name, []).append(is_flat.where(~x.isnan(), torch.nan))

        _watch_nonlinearities(probe, note)
        if not flat:
            raise ValueError(f"the model calls none of {', '.join(_SLOPES)}")
        units = [torch.cat(parts) for parts in flat.values()]
        return {
            "saturated": labelled([unit.mean() for unit in units], layer=list(flat)),
            "dead": labelled([unit.amin(0).mean() for unit in units], layer=list(flat)),
        }


def _watch_nonlinearities(probe: Probe, note: Callable[[str, str, Tensor], None]) -> None:
    """Run the step's forward pass, and call `note(name, kind, input)` before each nonlinearity."""
    callers: list[str] = []
    calls: Counter[str] = Counter()

    class Watch(TorchFunctionMode):
        def __torch_function__(
            self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            kind = getattr(function, "__name__", "").removesuffix("_")
            if callers and kind in _SLOPES:
                calls[name := callers[-1]] += 1
                x = args[0] if args else kwargs["input"]
                note(name if calls[name] == 1 else f"{name}#{calls[name]}", kind, x.detach())
            return function(*args, **(kwargs or {}))

    def enter(name: str, *_: Any) -> None:
        callers.append(name or "model")

    def leave(*_: Any) -> None:
        callers.pop()

    def for_each_microbatch() -> Watch:
        calls.clear()
        return Watch()

    probe.forward(enter, leave, around=for_each_microbatch)
