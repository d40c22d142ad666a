"""A few hundred numbers from which a large gradient's norm, and its distances, can be told.

The tensor is cut into rows, which are added up with random signs. That is linear, and keeps norms
to a few per cent.
"""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from landscape.probing.numerics.widening import at_least
from landscape.probing.placement.shards import local
from landscape.probing.replay.objective import Objective

_WIDTH = 509  # a prime, so that rows do not line up with the tensor's own
_SAMPLE = 32
_LARGEST_WHOLE = 8 * _WIDTH


def sketch(tensor: Tensor) -> Tensor:
    flat = local(tensor.detach()).to_dense().reshape(-1)
    if len(flat) <= _LARGEST_WHOLE:
        return flat.to(at_least(flat.dtype), copy=True)
    flat = flat.to(at_least(flat.dtype))
    rows = (len(flat) - _SAMPLE) // _WIDTH
    with torch._C._DisableAutocast():
        folded = _signs(rows, flat.dtype, flat.device) @ flat[: rows * _WIDTH].view(rows, _WIDTH)
    return torch.cat([folded, flat[rows * _WIDTH :]])


def pooled(
    own: dict[str, Tensor], objective: Objective, are_means: bool = True
) -> dict[str, Tensor]:
    """The same sketches on every rank: of all shards, or of the mean of the ranks' gradients."""
    if objective.ranks.count == 1:
        return own
    everyones = objective.ranks.each({name: part.cpu() for name, part in own.items()})
    names = dict.fromkeys(name for theirs in everyones for name in theirs)
    parts = {name: [theirs[name] for theirs in everyones if name in theirs] for name in names}
    if objective.tracked.parallelism.is_sharded:
        return {name: torch.cat(each[::-1]) for name, each in parts.items()}
    if are_means:
        return {name: each[0] for name, each in parts.items()}
    return {name: torch.stack(each).sum(0) / len(everyones) for name, each in parts.items()}


def sample_in(sketched: Tensor) -> Tensor:
    """The end of a sketch is some of the tensor's own numbers."""
    return sketched[-_SAMPLE:]


@lru_cache(maxsize=256)
@torch.inference_mode(False)
def _signs(count: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    signs = np.random.default_rng(0).choice([-1.0, 1.0], count)
    return torch.tensor(signs, dtype=dtype).to(device)
