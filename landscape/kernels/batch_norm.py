"""Batch normalisation with accurate sums, and a second derivative in few passes.

On a CPU, torch's channels-last kernel adds each channel's values one by one in float32. With a
batch of 128 images that put outputs off by 1e-3, and through flipped ReLUs, gradients by 3%.
"""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import handle_torch_function, has_torch_function


def batch_norm(
    x: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    momentum: float,
    eps: float,
) -> Tensor:
    """As `torch.nn.functional.batch_norm` with `training=True`. Differentiable twice."""
    if has_torch_function((x,)):  # one operation to a function mode, which may replace it
        arguments = (x, running_mean, running_var, gamma, beta, momentum, eps)
        return handle_torch_function(batch_norm, (x,), *arguments)
    count = x.numel() // x.shape[1]
    mean = _sums(x.detach()) / count
    centred = x - spread(mean, x)  # BN ignores a shift, so the derivatives by x are those by this
    variance = _dots_and_sums(centred.detach(), centred.detach())[0] / count
    if running_mean is not None and running_var is not None:
        running_mean.lerp_(mean, momentum)
        running_var.lerp_(variance * (count / (count - 1)), momentum)
    return _BatchNorm.apply(centred, gamma, beta, (variance + eps).rsqrt())


def scale_and_shift(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """A scale and a shift by channel, as BN in eval mode is. Differentiable twice."""
    return _Affine.apply(x, scale, shift)


def spread(per_channel: Tensor, like: Tensor) -> Tensor:
    """One example's worth, laid out as `like` is: a few channels do not vectorise."""
    return torch.empty_like(like[:1]).copy_(per_channel.view(-1, *[1] * (like.ndim - 2)))


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, centred: Tensor, gamma: Tensor, beta: Tensor, inverse_std: Tensor
    ) -> Tensor:
        ctx.save_for_backward(centred, gamma, inverse_std)
        return torch.addcmul(spread(beta, centred), centred, spread(gamma * inverse_std, centred))

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        return *_Gradient.apply(g, *ctx.saved_tensors), None


class _Gradient(torch.autograd.Function):
    """Per channel, with x̂ = (x − μ)/σ and P u = (u − mean u − x̂ · mean(u x̂))/σ, the gradients
    for x, γ and β are γ P g, ⟨g, x̂⟩ and ⟨g, 1⟩. Weighted by a, b and c, their derivatives are

        by g:  γ P a + b x̂ + c
        by γ:  ⟨P a, g⟩
        by x:  b P g − γ/(nσ) · (⟨P a, g⟩ x̂ + ⟨g, x̂⟩ P a + ⟨a, x̂⟩ P g)
    """

    @staticmethod
    def forward(ctx: Any, g: Tensor, centred: Tensor, gamma: Tensor, inverse_std: Tensor) -> Any:
        ctx.save_for_backward(g, gamma, centred, inverse_std)
        return _project(g, centred, inverse_std, gamma)

    @staticmethod
    def backward(ctx: Any, a: Tensor, b: Tensor, c: Tensor) -> Any:
        if torch.is_grad_enabled():
            raise NotImplementedError("this batch normalisation can be differentiated only twice")
        g, gamma, centred, inverse_std = ctx.saved_tensors
        if not hasattr(ctx, "projected"):  # the same for every product
            ctx.projected = _project(g, centred, inverse_std)
        p_g, g_along, _ = ctx.projected
        p_a, a_along, _ = _project(a, centred, inverse_std)
        by_gamma, _ = _dots_and_sums(p_a, g)
        k = -gamma * inverse_std * (g.shape[1] / g.numel())
        by_x = p_g * spread(b + k * a_along, p_g)
        by_x.addcmul_(centred, spread(k * by_gamma * inverse_std, centred))
        by_x.addcmul_(p_a, spread(k * g_along, p_a))
        by_g = torch.addcmul(spread(c, p_a), p_a, spread(gamma, p_a), out=p_a)
        by_g.addcmul_(centred, spread(b * inverse_std, centred))
        return by_g, by_x, by_gamma, None


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        ctx.save_for_backward(x, scale)
        return torch.addcmul(spread(shift, x), x, spread(scale, x))

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        return _AffineGradient.apply(g, *ctx.saved_tensors)


class _AffineGradient(torch.autograd.Function):
    """Per channel, the gradients for x, the scale s and the shift are s g, ⟨g, x⟩ and ⟨g, 1⟩."""

    @staticmethod
    def forward(ctx: Any, g: Tensor, x: Tensor, scale: Tensor) -> Any:
        ctx.save_for_backward(g, x, scale)
        return g * spread(scale, g), *_dots_and_sums(g, x)

    @staticmethod
    def backward(ctx: Any, a: Tensor, b: Tensor, c: Tensor) -> Any:
        if torch.is_grad_enabled():
            raise NotImplementedError("this batch normalisation can be differentiated only twice")
        g, x, scale = ctx.saved_tensors
        by_g = torch.addcmul(spread(c, x), x, spread(b, x)).addcmul_(a, spread(scale, a))
        return by_g, g * spread(b, g), _dots_and_sums(a, g)[0]


def _project(
    u: Tensor, centred: Tensor, inverse_std: Tensor, gamma: Tensor | int = 1
) -> tuple[Tensor, Tensor, Tensor]:
    """γ P u, ⟨u, x̂⟩ and ⟨u, 1⟩."""
    dots, total = _dots_and_sums(u, centred)
    along = dots * inverse_std
    scale = gamma * inverse_std
    share = scale * (-u.shape[1] / u.numel())
    offset, slope = spread(share * total, centred), spread(share * along * inverse_std, centred)
    return torch.addcmul(offset, centred, slope).addcmul_(u, spread(scale, centred)), along, total


def _sums(values: Tensor) -> Tensor:
    """By channel. `Tensor.sum` adds in a cascade, so its error does not grow with the count."""
    if (rows := _as_rows(values)) is None:
        return values.sum([0, *range(2, values.ndim)])
    return rows.sum(0).view(-1, values.shape[1]).sum(0)


def _dots_and_sums(u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    """⟨u, v⟩ and ⟨u, 1⟩ by channel."""
    u_rows, v_rows = _as_rows(u), _as_rows(v)
    if u_rows is None or v_rows is None or u.ndim == 2:
        return _sums(u * v), _sums(u)
    # torch's kernel gives both in one pass. With every position as a channel, its sums are short.
    ones = u.new_ones(u_rows.shape[1])
    _, dots, sums = torch.ops.aten.native_batch_norm_backward(
        u_rows, v_rows, ones, None, None, torch.zeros_like(ones), ones, True, 0, [False, True, True]
    )
    return dots.view(-1, u.shape[1]).sum(0), sums.view(-1, u.shape[1]).sum(0)


def _as_rows(values: Tensor) -> Tensor | None:
    """One row for each example, if the channels lie last in memory."""
    channels_last = values.movedim(1, -1)
    return channels_last.view(len(values), -1) if channels_last.is_contiguous() else None
