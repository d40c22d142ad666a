"""Which modules are normalisers: those that say so, torch's own, and those that behave like one."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from landscape.probing.numerics.widening import AtLeast
from landscape.probing.tensors.copies import copy_of
from landscape.probing.tensors.dtypes import at_least
from landscape.probing.tensors.randomness import RandomState
from landscape.torch_internals import HOOKS, BatchOrInstanceNorm

_TORCH_NORMALISERS = (BatchOrInstanceNorm, nn.GroupNorm, nn.LayerNorm, nn.RMSNorm)
_SIZE, _FACTOR = 64.0, 2.0  # large enough for ε not to matter
_LARGEST_PARAMETER = 2**16


def is_normaliser(module: nn.Module, known: dict[nn.Module, bool] | None = None) -> bool:
    """Whether the module's output ignores the scale of its input, in train mode.

    Its attribute `is_normaliser` decides, if it has one. Otherwise a copy is tried out, since names
    mislead: a `PreNorm` holds a whole block, and a `GlobalResponseNorm` keeps the scale.
    """
    if isinstance(declared := getattr(module, "is_normaliser", None), bool):
        return declared
    if isinstance(module, _TORCH_NORMALISERS):
        return True
    known = {} if known is None else known
    if module not in known:
        known[module] = _could_normalise(module) and _ignores_scale(module)
    return known[module]


def _could_normalise(module: nn.Module) -> bool:
    """A block that holds a layer or a normaliser is not one itself."""
    if type(module).__module__.startswith("torch.nn."):
        return False
    children = list(module.modules())[1:]
    return not any(
        isinstance(child, _TORCH_NORMALISERS) or next(child.parameters(), None) is not None
        for child in children
    ) and all(parameter.numel() <= _LARGEST_PARAMETER for parameter in module.parameters())


def _ignores_scale(module: nn.Module) -> bool:
    narrow = {torch.float16, torch.bfloat16}
    for x in _trial_inputs(module):
        # Any error just means that it does not take this shape.
        with suppress(Exception), torch.no_grad(), AtLeast(torch.float32, narrow):
            outputs = [_trial(module, part) for part in (x, _FACTOR * x, x.sin() * _SIZE)]
            if outputs[0].shape == x.shape:
                by_scale, by_content = ((y - outputs[0]).norm() for y in outputs[1:])
                # A function of each number alone, such as a sign or a saturated tanh, is none.
                nudged = x.clone()
                nudged.view(-1)[0] *= 8
                moved = (_trial(module, nudged) != outputs[0]).sum()
                return bool(by_scale < 1e-3 * by_content and moved > 1)
    return False


def _trial(module: nn.Module, x: Tensor) -> Tensor:
    """The output of a copy without hooks, whose parameters are 1, so that γ = 0 hides nothing."""
    memo: dict[int, Any] = {id(vars(part)[kind]): {} for part in module.modules() for kind in HOOKS}
    memo |= {id(p): nn.Parameter(_ones_like(p)) for p in module.parameters()}
    twin = copy_of(module, memo).train()
    with RandomState().replayed():
        return twin(x.clone())


def _trial_inputs(module: nn.Module) -> Iterator[Tensor]:
    held = list(chain(module.parameters(), module.buffers()))
    like = _ones_like(next((t for t in held if t.is_floating_point()), torch.empty(0)))
    whole = dict.fromkeys(tuple(t.shape) for t in held if t.ndim > 1 and t.numel() > max(t.shape))
    sizes = [t.numel() for t in held if t.numel() > 1]
    sizes += [size for size in vars(module).values() if type(size) is int and 1 < size <= 8192]
    shapes = [(4, *shape) for shape in whole]
    for size in dict.fromkeys([*sizes, 32]):
        shapes += [(4, size), (4, size, 3, 3), (4, 3, size), (4, size, 3), (4, size, 3, 3, 3)]
    generator = torch.Generator().manual_seed(0)
    for shape in shapes:
        yield _SIZE * torch.randn(shape, generator=generator).to(like)


def _ones_like(tensor: Tensor) -> Tensor:
    return torch.ones(tensor.shape, dtype=at_least(tensor.dtype), device=tensor.device)
