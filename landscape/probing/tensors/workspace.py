"""Get memory for copies of the weights, and tell a lack of it from other errors."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

_LEAST_HUGE = 2**22  # bytes, from which NumPy asks Linux for huge pages
_ALIGNMENT = 64  # torch's own, on which the last bits of a product can depend


def buffer_like(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """`torch.empty_like`. But in small pages, first touching a buffer costs more than a copy."""
    size = tensor.numel() * dtype.itemsize
    is_plain = type(tensor) in (Tensor, torch.nn.Parameter) and tensor.layout == torch.strided
    if size < _LEAST_HUGE or not (is_plain and tensor.is_cpu):
        return torch.empty_like(tensor, dtype=dtype)
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    aligned = torch.from_numpy(memory[-memory.ctypes.data % _ALIGNMENT :][:size])
    strides = torch.empty_like(tensor, device="meta").stride()
    return torch.empty(0, dtype=dtype).set_(aligned.untyped_storage(), 0, tensor.shape, strides)


def copy_all(sources_and_outs: Sequence[tuple[Tensor, Tensor]]) -> list[Tensor]:
    """Returns the outs."""
    # Not across types, which some versions of the CUDA kernel mix up.
    groups = defaultdict(list)
    for source, out in sources_and_outs:
        if type(out) is Tensor and source.dtype == out.dtype:
            groups[out.dtype].append((source, out))
        else:
            out.copy_(source)
    for pairs in groups.values():
        torch._foreach_copy_([out for _, out in pairs], [source for source, _ in pairs])
    return [out for _, out in sources_and_outs]


def is_out_of_memory(error: BaseException) -> bool:
    # torch's allocator for the CPU raises a plain RuntimeError.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(
        error
    )
