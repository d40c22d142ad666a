"""A symmetric matrix that is known only by its products, and random vectors to multiply it by."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Operator:
    times: Callable[[Tensor], Tensor]
    """Takes a flat vector, and returns a new one."""
    size: int
    dtype: torch.dtype
    device: torch.device

    # Both draw with NumPy, so that a seed gives the same vector on every device.
    def gaussian(self, generator: np.random.Generator) -> Tensor:
        return self._tensor(generator.standard_normal(self.size, dtype=np.float32))

    def signs(self, generator: np.random.Generator) -> Tensor:
        return self._tensor(2 * generator.integers(2, size=self.size, dtype=np.int8) - 1)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device, self.dtype)


def inner(a: Tensor, b: Tensor) -> float:
    return float((a * b).sum(dtype=torch.float64))


def length(vector: Tensor) -> float:
    """In float64, where the squares of a steep net's products do not overflow."""
    return float(torch.linalg.vector_norm(vector, dtype=torch.float64))
