"""A convolution whose second derivative runs on the same fast kernels as its first."""

from typing import Any

import torch
from torch import Tensor


def conv2d(
    x: Tensor, weight: Tensor, bias: Tensor | None, *sizes: tuple[int, ...], groups: int
) -> Tensor:
    """A convolution that can be differentiated twice. `sizes` are stride, padding and dilation."""
    return _Convolution.apply(x, weight, bias, (*sizes, False, (0, 0), groups))


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Any) -> Tensor:
    return torch.convolution(x, weight, bias, *geometry)


def _convolve_back(g: Tensor, x: Tensor, weight: Tensor, geometry: Any, wanted: Any) -> Any:
    return torch.ops.aten.convolution_backward(g, x, weight, [len(weight)], *geometry, wanted)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Any) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry = geometry
        return _convolve(x, weight, bias, geometry)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        wanted = ctx.needs_input_grad[:3]
        return *_ConvolutionGradient.apply(g, *ctx.saved_tensors, ctx.geometry, wanted), None


class _ConvolutionGradient(torch.autograd.Function):
    """A convolution is bilinear, so each second derivative is one of its own three kernels."""

    @staticmethod
    def forward(ctx: Any, g: Tensor, x: Tensor, weight: Tensor, geometry: Any, wanted: Any) -> Any:
        ctx.save_for_backward(g, x, weight)
        ctx.geometry = geometry
        ctx.set_materialize_grads(False)
        parts = _convolve_back(g, x, weight, geometry, wanted)
        return tuple(part if want else None for part, want in zip(parts, wanted, strict=True))

    @staticmethod
    def backward(ctx: Any, dx: Tensor | None, dweight: Tensor | None, dbias: Tensor | None) -> Any:
        if torch.is_grad_enabled():
            raise NotImplementedError("this convolution can be differentiated only twice")
        g, x, weight = ctx.saved_tensors
        _, for_x, for_weight = ctx.needs_input_grad[:3]
        dweight = torch.zeros_like(weight) if dweight is None else dweight
        by_g = _convolve(x, dweight, dbias, ctx.geometry)
        if dx is not None:
            by_g += _convolve(dx, weight, None, ctx.geometry)
        wanted = (for_x, for_weight and dx is not None, False)
        by_x, by_weight, _ = _convolve_back(
            g, x if dx is None else dx, dweight, ctx.geometry, wanted
        )
        return by_g, by_x if wanted[0] else None, by_weight if wanted[1] else None, None, None
