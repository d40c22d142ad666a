"""The gradient that the user's `loss.backward()` would leave in `.grad`."""

from collections.abc import Callable, Container
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from landscape.probing.numerics.conditions import Numerics
from landscape.probing.placement.vectors import Vector
from landscape.probing.tensors.graphs import is_users_function, nodes_of


class Leaves(NamedTuple):
    """The parameters of one pass."""

    wanted: Vector
    """Those whose gradient is asked for."""
    copies: Container[int]
    """The ids of all of them."""
    live: Container[int]
    """The ids of the user's own parameters, which no pass may reach."""


def gradient_of(
    loss: Tensor,
    leaves: Leaves,
    numerics: Numerics,
    share: float = 1,
    reduce: Callable[[Tensor], Tensor] | None = None,
) -> dict[str, Tensor]:
    """The gradient of one microbatch's loss; zero for a parameter that it does not use.

    `torch.autograd.grad` skips whatever does not lead to the wanted parameters. That is quicker,
    but a user's backward pass may do more than its graph shows, and so gets a plain `backward`.

    Args:
        share: The factor in `loss` that the user's backward pass would not have been given.
        reduce: A linear function, applied to each gradient at once so that none is kept whole.
    """
    others, is_ordinary = _other_leaves(loss, leaves)
    found: dict[str, Tensor] = {}

    def take(name: str, leaf: Tensor) -> None:
        if (grad := leaf.grad) is not None:
            leaf.grad = None
            part = reduce(grad.to_dense()) if reduce else grad.to_dense()
            part = part if factor == 1 else part * factor
            found[name] = found[name] + part if name in found else part

    factor = 1 if is_ordinary or not share else share
    if loss.requires_grad and is_ordinary and not reduce:
        parts = numerics.gradient([loss], list(leaves.wanted.values()))
        found = {
            n: g.to_dense() for n, g in zip(leaves.wanted, parts, strict=True) if g is not None
        }
    elif loss.requires_grad:
        with ExitStack() as hooks:
            for name, leaf in leaves.wanted.items() if reduce else ():
                hooks.enter_context(leaf.register_post_accumulate_grad_hook(partial(take, name)))
            numerics.backward(loss, 1 / factor, others)
    factor = share  # the rest is of a plain backward pass, or of one nested in the loss
    for name, leaf in leaves.wanted.items():
        take(name, leaf)
        if name not in found:
            found[name] = reduce(torch.zeros_like(leaf)) if reduce else torch.zeros_like(leaf)
    return {name: found[name] for name in leaves.wanted}


def _other_leaves(loss: Tensor, leaves: Leaves) -> tuple[list[Tensor], bool]:
    """The graph's leaves that are no parameters, and whether it shows all that will happen."""
    others, has_function = [], False
    for node in nodes_of(loss):
        if (leaf := getattr(node, "variable", None)) is None:
            has_function = has_function or is_users_function(node)
        elif id(leaf) in leaves.live:
            raise ValueError(
                "the loss uses parameters through a list or a view that was made earlier, so they "
                "cannot be probed; take them from the model during the call"
            )
        elif id(leaf) not in leaves.copies:
            others.append(leaf)
    return others, not (others or has_function)
