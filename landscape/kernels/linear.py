"""A linear layer that adds its weight's part of a Hessian-vector product straight into a buffer.

torch would write two tensors of the weight's size into fresh memory, and then add them up.
"""

from typing import Any

import torch
from torch import Tensor

Buffers = dict[int, Tensor]
"""By the id of a weight, while a product is being taken."""


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, buffers: Buffers) -> Tensor:
    """`functional.linear`, which can be differentiated twice."""
    rows = _Product.apply(x.reshape(-1, x.shape[-1]), weight, (id(weight), buffers))
    return (rows if bias is None else rows + bias).view(*x.shape[:-1], len(weight))


def _by_weight(g: Tensor, x: Tensor, place: tuple[int, Buffers]) -> Tensor | None:
    key, buffers = place
    if key in buffers:
        buffers[key].addmm_(g.T, x)
        return None
    return g.T @ x


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, place: Any) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.place = place
        return x @ weight.T

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        (x, weight), for_x = ctx.saved_tensors, ctx.needs_input_grad[0]
        if torch.is_grad_enabled():
            return *_ProductGradient.apply(g, x, weight, ctx.place), None
        return g @ weight if for_x else None, _by_weight(g, x, ctx.place), None


class _ProductGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, g: Tensor, x: Tensor, weight: Tensor, place: Any) -> Any:
        ctx.save_for_backward(g, x, weight)
        ctx.place = place
        ctx.set_materialize_grads(False)
        return g @ weight if x.requires_grad else None, g.T @ x

    @staticmethod
    def backward(ctx: Any, dx: Tensor | None, dweight: Tensor | None) -> Any:
        g, x, weight = ctx.saved_tensors
        by_g = by_x = by_weight = None
        if dweight is not None:
            by_g, by_x = x @ dweight.T, g @ dweight if ctx.needs_input_grad[1] else None
        if dx is not None:
            by_g = dx @ weight.T if by_g is None else by_g.addmm_(dx, weight.T)
            by_weight = _by_weight(g, dx, ctx.place)
        return by_g, by_x, by_weight, None
