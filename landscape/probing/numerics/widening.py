"""Keep a pass in at least float32, or float64, whatever the model and its loss ask for."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import multi_head_attention_forward
from torch.overrides import TorchFunctionMode

from landscape.probing.numerics.masks import Masks, masked_input
from landscape.probing.tensors.dtypes import at_least
from landscape.probing.tensors.within_modes import can_keep_modes, grad_within_modes, works_in_place
from landscape.torch_internals import inside_multi_head_attention, is_autocast_on

_CASTS = {Tensor.half: torch.float16, Tensor.bfloat16: torch.bfloat16, Tensor.float: torch.float32}
_DRAWS = {"rand", "randn", "rand_like", "randn_like", "uniform_", "normal_"}
_DRAWS |= {"bernoulli", "bernoulli_", "exponential_"}


class AtLeast(TorchFunctionMode):
    """Undoes what would narrow a pass from within: autocast, narrow inputs, and casts to a type
    in `widened`, which are those that the model's weights really have.

    A cast to another type is part of the function, as in quantisation-aware training. It still
    rounds, and its result is widened where it is used. Dropout keeps the step's `masks`.
    """

    def __init__(
        self, least: torch.dtype, widened: Collection[torch.dtype], masks: Masks | None = None
    ) -> None:
        super().__init__()
        self._least, self._widened, self._masks = least, widened, masks
        self.has_acted = False

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if is_autocast_on():
            # Until its block ends, and not for this call alone: a fused kernel asks whether it
            # is on, and then casts by itself.
            self.has_acted = True
            for device in ("cpu", "cuda"):
                torch.set_autocast_enabled(device, False)
        if can_keep_modes(function) and self.has_acted:
            with self:
                return grad_within_modes(*args, **kwargs)
        if name in ("__get__", "__set__", "grad", "backward", "register_hook", "data_ptr"):
            return function(*args, **(kwargs or {}))
        if _CASTS.get(function) in self._widened:
            function, args = Tensor.to, (args[0], _CASTS[function])
        if name != "view":  # whose dtype says how to read the bits
            written = int(works_in_place(name))
            args = (*args[:written], *map(self._wide, args[written:]))
        kwargs = {k: v if k == "out" else self._wide(v) for k, v in (kwargs or {}).items()}
        if name in _DRAWS and torch.float32 in self._widened:
            return _drawn_in_float32(function, args, kwargs)
        if self._masks and masked_input(function, args, kwargs) is not None:
            self.has_acted = True
            if function is multi_head_attention_forward:
                with self:
                    return inside_multi_head_attention(*args, **kwargs)
            function = partial(self._masks.call, function)
        return function(*args, **kwargs)

    def _wide(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            if at_least(value.dtype, self._least) == value.dtype:
                return value
            self.has_acted = True
            return value.to(self._least)
        if isinstance(value, torch.dtype) and value in self._widened:
            self.has_acted = True
            return self._least
        if type(value) in (list, tuple) and value and isinstance(value[0], Tensor):
            return type(value)(map(self._wide, value))
        return value


def _drawn_in_float32(function: Callable[..., Any], args: Any, kwargs: Any) -> Tensor:
    """In float64, the same state of a generator would give other numbers than the step had."""
    if function.__name__.endswith("_"):
        narrow = [x.float() if isinstance(x, Tensor) and x.is_floating_point() else x for x in args]
        return args[0].copy_(function(*narrow, **kwargs))
    if function.__name__ == "bernoulli":
        return function(args[0].float(), *args[1:], **kwargs).double()
    return function(*args, **kwargs | {"dtype": torch.float32}).double()
