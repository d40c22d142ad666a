"""Plain forms of the operations whose second derivative torch gets wrong, or does not have.

Each has the value and the gradient of the original, up to rounding, and takes its arguments.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from landscape.probing.curvature import equivalent_losses
from landscape.probing.numerics.attention import attention_and_weights
from landscape.torch_internals import fused_weight_norm


def _attention(*args: Any, **kwargs: Any) -> Tensor:
    return attention_and_weights(*args, **kwargs)[0]


def _weight_norm(v: Tensor, g: Tensor, dim: int = 0) -> Tensor:
    return v * (g / torch.norm_except_dim(v, 2, dim))


def _hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    output = functional.relu6(input + 3) / 6
    return input.copy_(output) if inplace else output


def _embedding(input: Tensor, weight: Tensor, *args: Any, **options: Any) -> Tensor:
    return functional.embedding(input, weight, *args, **options | {"sparse": False})


def _embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    indices = input.flatten()
    places = torch.arange(len(indices), device=input.device)
    if offsets is None:
        count, bags = len(input), places // input.shape[1]
    else:
        count = len(offsets) - include_last_offset
        bags = torch.bucketize(places, offsets[:count], right=True) - 1
    rows = functional.embedding(indices, weight, None, max_norm, norm_type, scale_grad_by_freq)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.reshape(-1, 1)
    if padding_idx is not None:
        counted = indices != padding_idx % len(weight)
        rows, bags = rows[counted], bags[counted]
    reduction = {"sum": "sum", "mean": "mean", "max": "amax"}[mode]
    empty, into = rows.new_zeros(count, weight.shape[1]), bags[:, None].expand_as(rows)
    return empty.scatter_reduce(0, into, rows, reduction, include_self=False)


def _distances(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: Any = None) -> Tensor:
    return _lengths(x1.unsqueeze(-2) - x2.unsqueeze(-3), p)


def _distances_within(input: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(len(input), len(input), 1, device=input.device)
    return _lengths(input[first] - input[second], p)


def _lengths(gaps: Tensor, p: float) -> Tensor:
    """A point's distance from itself has no slope or curvature, rather than NaN."""
    apart = gaps.ne(0).any(-1)
    return torch.linalg.vector_norm(gaps.where(apart[..., None], 1), p, dim=-1).where(apart, 0)


def _layer_norm(
    input: Tensor,
    normalized_shape: Any,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    axes = list(range(-len(normalized_shape), 0))
    return _affine(_standardised(input, axes, eps), weight, bias)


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
    if not training:
        return functional.batch_norm(input, *running, weight, bias, False, momentum, eps)
    functional.batch_norm(input.detach(), *running, None, None, True, momentum, eps)
    standardised = _standardised(input, [0, *range(2, input.ndim)], eps)
    return _affine(standardised.movedim(1, -1), weight, bias).movedim(-1, 1)


def _instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    running = (running_mean, running_var)
    if not use_input_stats:
        return functional.instance_norm(input, *running, weight, bias, False, momentum, eps)
    functional.instance_norm(input.detach(), *running, None, None, True, momentum, eps)
    standardised = _standardised(input, list(range(2, input.ndim)), eps)
    return _affine(standardised.movedim(1, -1), weight, bias).movedim(-1, 1)


def _standardised(x: Tensor, axes: list[int], eps: float) -> Tensor:
    centred = x - x.mean(axes, keepdim=True)
    return centred * (centred.square().mean(axes, keepdim=True) + eps).rsqrt()


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


FOR_SECOND_DERIVATIVES: dict[Any, Callable[..., Any]] = {
    functional.scaled_dot_product_attention: _attention,
    fused_weight_norm: _weight_norm,
    functional.hardsigmoid: _hardsigmoid,
    functional.embedding: _embedding,
    functional.embedding_bag: _embedding_bag,
    torch.cdist: _distances,
    torch.pdist: _distances_within,
    functional.ctc_loss: equivalent_losses.ctc_loss,
    functional.multi_margin_loss: equivalent_losses.multi_margin_loss,
    functional.multilabel_margin_loss: equivalent_losses.multilabel_margin_loss,
}
FOR_THIRD_DERIVATIVES: dict[Any, Any] = FOR_SECOND_DERIVATIVES | {
    functional.layer_norm: _layer_norm,
    functional.batch_norm: _batch_norm,
    functional.instance_norm: _instance_norm,
}
"""For a loss that takes a gradient itself."""
