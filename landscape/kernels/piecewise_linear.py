"""ReLU and max pooling, whose second derivative by their input is 0.

torch writes those zeros out and adds them to the gradient. These leave them out.
"""

from typing import Any

import torch
from torch import Tensor


def relu(x: Tensor, inplace: bool = False) -> Tensor:
    """ReLU, whose second derivative is left out."""
    return _Relu.apply(x, inplace)


def max_pool2d(x: Tensor, *geometry: Any) -> Tensor:
    """Max pooling. `geometry` is the kernel size, stride, padding, dilation and `ceil_mode`."""
    return _MaxPool.apply(x, geometry)


class _Relu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, inplace: bool) -> Tensor:
        if inplace:
            ctx.mark_dirty(x)
        ctx.save_for_backward(output := x.relu_() if inplace else x.relu())
        return output

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        return torch.ops.aten.threshold_backward(g, ctx.saved_tensors[0].detach(), 0), None


class _MaxPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, geometry: Any) -> Tensor:
        output, indices = torch.ops.aten.max_pool2d_with_indices(x, *geometry)
        ctx.save_for_backward(x, indices)
        ctx.geometry = geometry
        return output

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        x, indices = ctx.saved_tensors
        backward = torch.ops.aten.max_pool2d_with_indices_backward
        return backward(g, x.detach(), *ctx.geometry, indices), None
