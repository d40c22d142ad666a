"""Give a pass the dropout masks of the step, though it works in other types and kernels.

On a CPU a mask follows from the generator's state and the shape. On a GPU it also depends on the
input's type and layout, and each attention kernel draws in its own way. So there, the step's own
kernel draws the mask on a stand-in for its input, and the pass applies it.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from landscape.probing.numerics.attention import attention_and_weights
from landscape.torch_internals import (
    inside_multi_head_attention,
    without_autocast,
    without_function_modes,
)

_DROPOUTS = (functional.dropout, functional.dropout1d, functional.dropout2d, functional.dropout3d)

Place = tuple[bytes, tuple[int, ...]]
"""A draw, by the generator's state and the input's shape. Checkpointing repeats both."""


class InputLayout(NamedTuple):
    """What a GPU's dropout mask depends on, beside the generator and the shape."""

    dtype: torch.dtype
    stride: tuple[int, ...]
    offset: int


def depends_on_kernel(tensor: Tensor) -> bool:
    """Whether a dropout mask for this tensor would depend on its type and layout."""
    return tensor.is_cuda


def masked_input(function: Any, args: Any, kwargs: Mapping[str, Any]) -> Tensor | None:
    """The first input of a call whose mask depends on its kernel; None for any other call."""
    if function is functional.scaled_dot_product_attention:
        rate = args[4] if len(args) > 4 else kwargs.get("dropout_p", 0)
    elif function is functional.multi_head_attention_forward:
        rate = args[10] * kwargs["training"]
    elif function in _DROPOUTS:
        rate = kwargs["p"] * kwargs["training"]
    else:
        return None
    first = args[0] if args else kwargs["query"]
    return first if 0 < rate < 1 and depends_on_kernel(first) else None


class NotingLayouts(TorchFunctionMode):
    """A function mode that notes what dropout is given, in a pass with the step's own types."""

    def __init__(self) -> None:
        super().__init__()
        self.layouts: dict[Place, InputLayout] = {}

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if (input := masked_input(function, args, kwargs)) is None:
            return function(*args, **kwargs)
        if function is functional.multi_head_attention_forward:
            with self:
                return inside_multi_head_attention(*args, **kwargs)
        place, output = _place_of(input), function(*args, **kwargs)
        self.layouts[place] = _layout_of(input, output.dtype)  # autocast may have cast the input
        return output


@dataclass(frozen=True)
class Masks:
    """The step's dropout masks, for passes that compute in other types."""

    layouts: Mapping[Place, InputLayout]
    usual: torch.dtype
    """The type for a draw that the step did not make, such as one for another batch."""

    def call(self, function: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
        """Dropout or attention, for which `masked_input` gives an input."""
        input = args[0] if args else kwargs["query"]
        layout = self._layout_for(input)
        if function in _DROPOUTS and layout != _layout_of(input, input.dtype):
            return _dropout(function, layout, *args, **kwargs)
        if layout.dtype != input.dtype:
            return self.plain_attention(*args, **kwargs)
        return function(*args, **kwargs)

    def plain_attention(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        **options: Any,
    ) -> Tensor:
        """In operations that can be differentiated twice, with the fused kernel's mask."""
        given = (query, key, value, attn_mask)
        kept = _kept_by_attention(
            self._layout_for(query).dtype, given, dropout_p, is_causal, options
        )
        _, weights = attention_and_weights(*given, 0.0, is_causal, **options)
        if options.get("enable_gqa"):
            value = value.repeat_interleave(query.shape[-3] // value.shape[-3], -3)
        return (weights * kept) @ value / (1 - dropout_p)

    def _layout_for(self, input: Tensor) -> InputLayout:
        return self.layouts.get(_place_of(input)) or _layout_of(input, self.usual)


def _dropout(function: Any, layout: InputLayout, input: Tensor, p: float, **options: Any) -> Tensor:
    reach = sum((size - 1) * step for size, step in zip(input.shape, layout.stride, strict=True))
    with without_function_modes():
        memory = input.new_ones(layout.offset + max(reach, 0) + 1, dtype=layout.dtype)
        ones = memory.as_strided(input.shape, layout.stride, layout.offset)
        kept = function(ones, p, **options) != 0
    if options["inplace"]:
        return input.mul_(kept).div_(1 - p)
    return input * kept / (1 - p)


@torch.no_grad()
def _kept_by_attention(
    dtype: torch.dtype, given: Any, rate: float, is_causal: bool, options: dict[str, Any]
) -> Tensor:
    """With equal scores and one-hot values, each channel of the output shows one key's mask."""
    with without_function_modes(), without_autocast():
        *inputs, bias = (None if x is None else torch.zeros_like(x, dtype=dtype) for x in given)
        query, key, value = inputs
        assert query is not None and key is not None and value is not None
        keys, channels = value.shape[-2:]
        generator = _generator_for(query)
        start, columns = generator.get_state(), []
        for block in range(math.ceil(keys / channels)):
            generator.set_state(start)
            value.zero_().diagonal(-block * channels, -2, -1).fill_(1)
            output = functional.scaled_dot_product_attention(
                query, key, value, bias, rate, is_causal, **options
            )
            columns.append(output != 0)
        return torch.cat(columns, -1)[..., :keys]


def _generator_for(tensor: Tensor) -> torch.Generator:
    if tensor.is_cuda:
        return torch.cuda.default_generators[tensor.get_device()]
    return torch.default_generator


def _place_of(input: Tensor) -> Place:
    return _generator_for(input).get_state().numpy().tobytes(), tuple(input.shape)


def _layout_of(input: Tensor, dtype: torch.dtype) -> InputLayout:
    return InputLayout(dtype, input.stride(), int(input.storage_offset()))
