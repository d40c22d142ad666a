"""The forms that a model's operations take while its Hessian is taken.

Some are replaced because torch's second derivative is wrong or missing. The layers of a
convolutional net are replaced by `landscape.kernels` because torch's is slow.
"""

from collections.abc import Callable, Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from landscape.kernels.batch_norm import batch_norm, scale_and_shift
from landscape.kernels.convolution import conv2d
from landscape.kernels.linear import Buffers, linear
from landscape.kernels.piecewise_linear import max_pool2d, relu
from landscape.probing.curvature.equivalents import FOR_SECOND_DERIVATIVES, FOR_THIRD_DERIVATIVES
from landscape.probing.numerics.masks import Masks, masked_input
from landscape.probing.placement.base import Placement
from landscape.probing.tensors.within_modes import can_keep_modes, grad_within_modes
from landscape.torch_internals import inside_multi_head_attention, is_transformed

_HIDDEN = {
    Tensor.register_hook: "a hook on an activation",
    **dict.fromkeys((Tensor.backward, torch.autograd.backward), "a backward pass inside the loss"),
}
_LEAST_LARGE = 2**17  # numbers; for a smaller weight, a function in Python costs more than it saves


class Replacing(TorchFunctionMode):
    """A function mode that calls other `forms` in place of some of torch's functions."""

    forms: Mapping[Any, Any]
    allows_gradients = False
    """Whether the loss may take a gradient itself."""

    def __init__(self, masks: Masks | None = None, placement: Placement | None = None) -> None:
        super().__init__()
        self._masks, self._placement = masks, placement or Placement()
        self._is_in_backward = False
        self.recomputes = False
        """Whether a backward pass has run a replaced function, as checkpointing does."""
        self.suspects: set[str] = set()
        """What the graph does not show, and may have no second derivative or a wrong one."""
        self.buffers: Buffers = {}
        """Where large linear layers add their weights' parts of a product."""

    def forward(self) -> Self:
        """Itself, for a forward pass."""
        self._is_in_backward = False
        return self

    def backward(self) -> Self:
        """Itself, for a backward pass."""
        self._is_in_backward = True
        return self

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is functional.multi_head_attention_forward:
            with self:
                return inside_multi_head_attention(*args, **kwargs)
        if function in _HIDDEN:
            self.suspects.add(_HIDDEN[function])
        if is_transformed():
            self.suspects.add("a transform of torch.func")
            if not self.allows_gradients:
                _refuse()
        if can_keep_modes(function):
            if not (self.allows_gradients or self._is_in_backward):
                _refuse()
            with self:
                return grad_within_modes(*args, **kwargs)
        if function is functional.linear and self._takes_linear(*args, **kwargs):
            self.recomputes |= self._is_in_backward
            return linear(args[0], args[1], (*args, kwargs.get("bias"))[2], self.buffers)
        if function not in self.forms:
            return function(*args, **kwargs)
        self.recomputes |= self._is_in_backward
        args, kwargs = self._placement.whole_weights((args, kwargs))  # a custom function would not
        if self._masks and masked_input(function, args, kwargs) is not None:
            return self._masks.plain_attention(*args, **kwargs)
        return self.forms[function](*args, **kwargs)

    def _takes_linear(self, *args: Any, **kwargs: Any) -> bool:
        if self.allows_gradients or len(args) < 2 or type(weight := args[1]) is not nn.Parameter:
            return False
        return weight.requires_grad and weight.ndim == 2 and weight.numel() >= _LEAST_LARGE


def _refuse(*args: Any, **kwargs: Any) -> None:
    raise NotImplementedError("these layers can be differentiated only twice")


def _conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    if input.ndim != 4 or not all(type(part) is tuple for part in (stride, padding, dilation)):
        return torch.conv2d(input, weight, bias, stride, padding, dilation, groups)
    return conv2d(input, weight, bias, stride, padding, dilation, groups=groups)


def _batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    running = (running_mean, running_var)
    if weight is None or bias is None or input.numel() <= input.shape[1]:
        return functional.batch_norm(input, *running, weight, bias, training, momentum, eps)
    if training:
        return batch_norm(input, *running, weight, bias, momentum, eps)
    assert running_mean is not None and running_var is not None
    scale = weight * (running_var + eps).rsqrt()
    return scale_and_shift(input, scale, bias - running_mean * scale)


def _relu(input: Tensor, inplace: bool = False) -> Tensor:
    return relu(input, inplace) if input.ndim == 4 else functional.relu(input, inplace)


def _max_pool2d(
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    """With `return_indices`, torch calls another function than this."""
    return max_pool2d(input, kernel_size, stride or kernel_size, padding, dilation, ceil_mode)


def _plain_batch_norm(*arguments: Any) -> Tensor:
    *tensors, momentum, eps = arguments
    return FOR_THIRD_DERIVATIVES[functional.batch_norm](*tensors, True, momentum, eps)


class FastSecondOrder(Replacing):
    """The forms for a loss that takes no gradient itself."""

    forms = FOR_SECOND_DERIVATIVES | {
        torch.conv2d: _conv2d,
        functional.batch_norm: _batch_norm,
        functional.relu: _relu,
        functional.max_pool2d: _max_pool2d,
    }


class ThirdOrder(Replacing):
    """The forms for a loss that takes a gradient itself."""

    allows_gradients = True
    forms = FOR_THIRD_DERIVATIVES | {batch_norm: _plain_batch_norm}
