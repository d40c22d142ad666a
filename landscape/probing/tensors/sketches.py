"""A few hundred numbers from which a large gradient's norm, and its distances, can be told.

The tensor is cut into rows, which are added up with random signs. That is linear, and keeps norms
to a few per cent.
"""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from landscape.probing.tensors.dtypes import at_least
from landscape.torch_internals import without_autocast

_WIDTH = 509  # a prime, so that rows do not line up with the tensor's own
_SAMPLE = 32
_LARGEST_WHOLE = 8 * _WIDTH


def sketch(tensor: Tensor) -> Tensor:
    """The sketch of a tensor, or of this rank's part of one."""
    flat = tensor.detach().to_dense().reshape(-1)
    if len(flat) <= _LARGEST_WHOLE:
        return flat.to(at_least(flat.dtype), copy=True)
    flat = flat.to(at_least(flat.dtype))
    rows = (len(flat) - _SAMPLE) // _WIDTH
    with without_autocast():
        folded = _signs(rows, flat.dtype, flat.device) @ flat[: rows * _WIDTH].view(rows, _WIDTH)
    return torch.cat([folded, flat[rows * _WIDTH :]])


def sample_in(sketched: Tensor) -> Tensor:
    """The end of a sketch is some of the tensor's own numbers."""
    return sketched[-_SAMPLE:]


@lru_cache(maxsize=256)
@torch.inference_mode(False)
def _signs(count: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    signs = np.random.default_rng(0).choice([-1.0, 1.0], count)
    return torch.tensor(signs, dtype=dtype).to(device)
