"""A symmetric matrix that is known only by its products, and random vectors to multiply it by."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

Draw = Callable[[int], np.ndarray]


@dataclass(frozen=True)
class Operator:
    times: Callable[[Tensor], Tensor]
    """Takes a flat vector, and returns a new one."""
    size: int
    dtype: torch.dtype
    device: torch.device
    place: Callable[[Draw], Tensor] | None = None
    """Makes a flat vector of drawn numbers, where that is more than drawing `size` of them."""

    # Both draw with NumPy, so that a seed gives the same vector on every device.
    def gaussian(self, generator: np.random.Generator) -> Tensor:
        return self._tensor(lambda count: generator.standard_normal(count, dtype=np.float32))

    def signs(self, generator: np.random.Generator) -> Tensor:
        return self._tensor(lambda count: 2 * generator.integers(2, size=count, dtype=np.int8) - 1)

    def _tensor(self, draw: Draw) -> Tensor:
        flat = self.place(draw) if self.place else torch.from_numpy(draw(self.size))
        return flat.to(self.device, self.dtype)


def inner(a: Tensor, b: Tensor) -> float:
    return float((a * b).sum(dtype=torch.float64))


def length(vector: Tensor) -> float:
    """In float64, where the squares of a steep net's products do not overflow."""
    return float(torch.linalg.vector_norm(vector, dtype=torch.float64))
