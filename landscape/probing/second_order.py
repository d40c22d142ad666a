"""Convolution and batch normalisation with a second derivative that runs on their fast kernels.

torch differentiates their backward passes through general, slow code. Inside `FastSecondOrder`,
any model gets the versions here instead: the same values, and the same derivatives up to rounding.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional
from torch.overrides import TorchFunctionMode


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
    return _Convolution.apply(
        input, weight, bias, (stride, padding, dilation, False, (0, 0), groups)
    )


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
    @once_differentiable
    def backward(ctx: Any, dx: Tensor | None, dweight: Tensor | None, dbias: Tensor | None) -> Any:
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
        return _BatchNorm.apply(input, weight, bias, running, momentum, eps)
    assert running_mean is not None and running_var is not None
    scale = weight * (running_var + eps).rsqrt()
    return torch.addcmul(_spread(bias - running_mean * scale, input), input, _spread(scale, input))


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, gamma: Tensor, beta: Tensor, running: Any, momentum: float, eps: float
    ) -> Tensor:
        y, mean, inverse_std = torch.native_batch_norm(
            x, gamma, beta, *running, True, momentum, eps
        )
        ctx.save_for_backward(x, gamma, mean, inverse_std)
        return y

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        return *_BatchNormGradient.apply(g, *ctx.saved_tensors), None, None, None


class _BatchNormGradient(torch.autograd.Function):
    """Per channel, with x̂ = (x − μ)/σ and P u = (u − mean u − x̂ · mean(u x̂))/σ, the gradients
    for x, γ and β are γ P g, ⟨g, x̂⟩ and ⟨g, 1⟩. Weighted by a, b and c, their derivatives are

        by g:  γ P a + b x̂ + c
        by γ:  ⟨P a, g⟩
        by x:  b P g − γ/(nσ) · (⟨P a, g⟩ x̂ + ⟨g, x̂⟩ P a + ⟨a, x̂⟩ P g)
    """

    @staticmethod
    def forward(ctx: Any, g: Tensor, x: Tensor, gamma: Tensor, *statistics: Tensor) -> Any:
        ctx.save_for_backward(g, x, gamma, *statistics)
        return _normalise_back(g, x, gamma, *statistics)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, a: Tensor, b: Tensor, c: Tensor) -> Any:
        g, x, gamma, mean, inverse_std = ctx.saved_tensors
        ones = torch.ones_like(gamma)
        if not hasattr(ctx, "fixed"):  # the same for every product
            normalised = (x - _spread(mean, x)).mul_(_spread(inverse_std, x))
            ctx.fixed = (normalised, *_normalise_back(g, x, ones, mean, inverse_std)[:2])
        normalised, p_g, g_along = ctx.fixed
        p_a, a_along, _ = _normalise_back(a, x, ones, mean, inverse_std)
        by_gamma = (p_a * g).sum(0, keepdim=True).transpose(0, 1).flatten(1).sum(1)
        k = -gamma * inverse_std * (x.shape[1] / x.numel())
        by_x = p_g * _spread(b + k * a_along, x)
        by_x.addcmul_(normalised, _spread(k * by_gamma, x)).addcmul_(p_a, _spread(k * g_along, x))
        by_g = p_a.mul_(_spread(gamma, x)).addcmul_(normalised, _spread(b, x)).add_(_spread(c, x))
        return by_g, by_x, by_gamma, None, None


def _normalise_back(g: Tensor, x: Tensor, gamma: Tensor, mean: Tensor, inverse_std: Tensor) -> Any:
    backward = torch.ops.aten.native_batch_norm_backward
    return backward(g, x, gamma, None, None, mean, inverse_std, True, 0.0, [True] * 3)


def _spread(per_channel: Tensor, like: Tensor) -> Tensor:
    """One example's worth, laid out as `like` is: a few channels do not vectorise."""
    return torch.zeros_like(like[:1]) + per_channel.view(-1, *[1] * (like.ndim - 2))


_REPLACEMENTS: dict[Any, Callable[..., Tensor]] = {
    torch.conv2d: _conv2d,
    functional.batch_norm: _batch_norm,
}
