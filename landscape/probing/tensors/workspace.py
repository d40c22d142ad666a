"""Memory for all that is as large as the weights."""

import weakref
from collections.abc import Mapping
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from landscape.probing.tensors.dtypes import at_least

Key = TypeVar("Key")

_LEAST_LENT = 2**18  # bytes; malloc reuses smaller ones by itself
_ALIGNMENT = 64  # torch's own, on which the last bits of a product can depend


class Workspace:
    """Lends flat blocks of memory to the passes of one measurement.

    On a CPU, first touching fresh memory costs more than a copy. So a block comes back here once
    the last tensor in it is gone, and is lent again. On a GPU, torch's allocator does the same.
    """

    def __init__(self) -> None:
        self._idle: list[np.ndarray] = []

    def like(self, tensors: Mapping[Key, Tensor], least: torch.dtype) -> dict[Key, Tensor]:
        """`torch.empty_like` for each of the tensors, in at least the type `least`."""
        types = {key: at_least(tensor.dtype, least) for key, tensor in tensors.items()}
        sizes = {
            key: -(-size // _ALIGNMENT) * _ALIGNMENT
            for key, tensor in tensors.items()
            if (size := tensor.numel() * types[key].itemsize) >= _LEAST_LENT and _is_plain(tensor)
        }
        lent, rest = {}, self._block(sum(sizes.values())) if sizes else np.empty(0)
        for key, size in sizes.items():
            # Not a view of one tensor, since views share the counter of changes in place.
            storage, rest = torch.from_numpy(rest[:size]).untyped_storage(), rest[size:]
            meta = torch.empty_like(tensors[key], device="meta")
            lent[key] = torch.empty(0, dtype=types[key]).set_(storage, 0, meta.shape, meta.stride())
        return {
            key: lent[key] if key in lent else torch.empty_like(tensor, dtype=types[key])
            for key, tensor in tensors.items()
        }

    def flat(self, count: int, dtype: torch.dtype, device: torch.device) -> Tensor:
        """An uninitialised vector of `count` numbers."""
        if device.type != "cpu" or (size := count * dtype.itemsize) < _LEAST_LENT:
            return torch.empty(count, dtype=dtype, device=device)
        return torch.from_numpy(self._block(size)).view(dtype)

    def clear(self) -> None:
        """Free the blocks that are not in use."""
        self._idle.clear()

    def _block(self, size: int) -> np.ndarray:
        fits = (i for i, idle in enumerate(self._idle) if size <= len(idle) <= 1.25 * size)
        if (index := next(fits, None)) is not None:
            memory = self._idle.pop(index)
        else:
            self.clear()  # so that idle blocks never add to the peak
            # NumPy asks Linux for huge pages. The spare part lets a slightly larger request fit.
            memory = np.empty(size + size // 16 + _ALIGNMENT, np.uint8)
            memory = memory[-memory.ctypes.data % _ALIGNMENT :]
        # Through a memoryview, so that slices keep this array alive rather than `memory`.
        block = np.frombuffer(memory.data, np.uint8, size)
        weakref.finalize(block, Workspace._take_back, weakref.ref(self), memory)
        return block

    @staticmethod
    def _take_back(reference: "weakref.ref[Workspace]", memory: np.ndarray) -> None:
        if (workspace := reference()) is not None:
            workspace._idle.append(memory)


def _is_plain(tensor: Tensor) -> bool:
    is_dense = type(tensor) in (Tensor, nn.Parameter) and tensor.layout == torch.strided
    return is_dense and tensor.is_cpu
