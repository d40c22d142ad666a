"""Keep a pass in at least float32, or float64, whatever the model and its loss ask for."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import multi_head_attention_forward
from torch.overrides import TorchFunctionMode

from landscape.probing.numerics.eager import eagerly, is_eager
from landscape.probing.numerics.masks import Masks, inside_multi_head_attention, masked_input
from landscape.probing.numerics.switches import full_precision_products
from landscape.probing.tensors.within_modes import grad_within_modes

UNWIDENED = torch.float16
"""As `least`, it leaves every type as it is."""

_CASTS = {Tensor.half: torch.float16, Tensor.bfloat16: torch.bfloat16, Tensor.float: torch.float32}
_DRAWS = {"rand", "randn", "rand_like", "randn_like", "uniform_", "normal_"}


def at_least(dtype: torch.dtype, least: torch.dtype = torch.float32) -> torch.dtype:
    return least if dtype.is_floating_point and dtype.itemsize < least.itemsize else dtype


def clone_at_least(tensor: Tensor, least: torch.dtype = torch.float32) -> Tensor:
    """A detached copy, in `least` if the tensor is in a narrower floating type."""
    return tensor.detach().to(at_least(tensor.dtype, least), copy=True)


@contextmanager
def eager_full_precision() -> Iterator[None]:
    """Turn off compilation, TF32, inference mode and the autocast that is on now."""
    with ExitStack() as stack:
        if not is_eager():
            stack.enter_context(eagerly())
            stack.enter_context(full_precision_products)
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        yield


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
        if function is torch.autograd.grad and self.has_acted:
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
        if not torch._C._is_any_autocast_enabled():
            return function(*args, **kwargs)
        self.has_acted = True
        with torch._C._DisableAutocast():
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
        return args[0].copy_(function(args[0].float(), *args[1:], **kwargs))
    return function(*args, **kwargs | {"dtype": torch.float32}).double()


def works_in_place(name: str) -> bool:
    if name in ("__set__", "__setitem__"):
        return True
    if name.startswith("__"):
        return name in ("__iadd__", "__isub__", "__imul__", "__idiv__", "__itruediv__", "__ipow__")
    return name.endswith("_")
