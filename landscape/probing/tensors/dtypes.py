"""Widen floating-point types."""

import torch
from torch import Tensor

UNWIDENED = torch.float16
"""As `least`, it leaves every type as it is."""


def at_least(dtype: torch.dtype, least: torch.dtype = torch.float32) -> torch.dtype:
    """`least` if `dtype` is a narrower floating type, and otherwise `dtype`."""
    return least if dtype.is_floating_point and dtype.itemsize < least.itemsize else dtype


def clone_at_least(tensor: Tensor, least: torch.dtype = torch.float32) -> Tensor:
    """A detached copy, in `least` if the tensor is in a narrower floating type."""
    return tensor.detach().to(at_least(tensor.dtype, least), copy=True)
