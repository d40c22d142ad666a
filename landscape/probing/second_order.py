"""Give any model the layers of `landscape.kernels` while its Hessian is taken.

torch differentiates the backward passes of convolution and batch normalisation through general,
slow code. These have the same values and derivatives, up to rounding.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from landscape.kernels.batch_norm import batch_norm, spread
from landscape.kernels.convolution import conv2d


class FastSecondOrder(TorchFunctionMode):
    """For a forward pass. One that takes gradients itself would need a third derivative."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch.autograd.grad:
            raise NotImplementedError("these layers can be differentiated only twice")
        return _REPLACEMENTS.get(function, function)(*args, **(kwargs or {}))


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
    return torch.addcmul(spread(bias - running_mean * scale, input), input, spread(scale, input))


_REPLACEMENTS: dict[Any, Callable[..., Tensor]] = {
    torch.conv2d: _conv2d,
    functional.batch_norm: _batch_norm,
}
