"""`torch.autograd.grad`, with this thread's function modes still on.

Activation checkpointing repeats the forward pass in there, and must do so as it was done. Given
tensors, torch leaves the modes first; given their edges, it does not.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import get_gradient_edge

from landscape.torch_internals import is_transformed


def can_keep_modes(function: Any) -> bool:
    """Whether this is a call for `grad_within_modes`. The tensors of `torch.func` have no edges."""
    return function is torch.autograd.grad and not is_transformed()


def grad_within_modes(
    outputs: Sequence[Any],
    inputs: Sequence[Any],
    grad_outputs: Any = None,
    materialize_grads: bool = False,
    **options: Any,
) -> Sequence[Tensor | None]:
    """`torch.autograd.grad`, given the tensors' edges."""
    outputs, inputs = ([x] if isinstance(x, Tensor) else x for x in (outputs, inputs))
    given = [grad_outputs] if isinstance(grad_outputs, Tensor) else grad_outputs
    seeds = [
        torch.ones_like(output) if seed is None else seed
        for output, seed in zip(outputs, given or [None] * len(outputs), strict=True)
    ]
    grads = torch.autograd.grad(_edges(outputs), _edges(inputs), seeds, **options)
    return tuple(
        torch.zeros_like(x, requires_grad=True) if materialize_grads and grad is None else grad
        for x, grad in zip(inputs, grads, strict=True)
    )


def _edges(places: Sequence[Any]) -> Any:
    return [get_gradient_edge(place) if isinstance(place, Tensor) else place for place in places]


def works_in_place(name: str) -> bool:
    """Whether the torch function of this name writes to its first argument."""
    if name in ("__set__", "__setitem__"):
        return True
    if name.startswith("__"):
        return name in ("__iadd__", "__isub__", "__imul__", "__idiv__", "__itruediv__", "__ipow__")
    return name.endswith("_")
