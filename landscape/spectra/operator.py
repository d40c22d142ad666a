"""What the iterations need of a matrix, and of its vectors."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor


class Operator(Protocol):
    """A symmetric matrix that is known by its products with flat vectors."""

    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> torch.dtype: ...
    def __matmul__(self, vector: Tensor, /) -> Tensor: ...
    def gaussian(self, generator: np.random.Generator) -> Tensor: ...


def inner(a: Tensor, b: Tensor) -> float:
    return float((a * b).sum(dtype=torch.float64))


def length(vector: Tensor) -> float:
    """In float64, where the squares of a steep net's products do not overflow."""
    return float(torch.linalg.vector_norm(vector, dtype=torch.float64))
