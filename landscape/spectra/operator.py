"""What the iterations need of a matrix, and sums over its long vectors."""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

_CPU_PIECE, _GPU_PIECE = 2**17, 2**24  # numbers, which are summed in their own type


class Operator(Protocol):
    """A symmetric matrix that is known by its products. `CurvatureOperator` documents these."""

    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> torch.dtype: ...
    @property
    def results(self) -> dict[Any, Any]: ...
    def add_to(self, out: Tensor, vector: Tensor) -> None: ...
    def empty(self, *rows: int) -> Tensor: ...
    def sum_of_parts(self, own: Tensor) -> Tensor: ...
    def gaussian(self, generator: np.random.Generator) -> Tensor: ...
    def signs(self, generator: np.random.Generator) -> Tensor: ...


def times(operator: Operator, vector: Tensor) -> Tensor:
    """The product, as a new vector."""
    operator.add_to(product := operator.empty().zero_(), vector)
    return product


def inner(operator: Operator, a: Tensor, b: Tensor) -> Tensor:
    """a · b in float64, still on the vectors' device."""
    size = _CPU_PIECE if a.is_cpu else _GPU_PIECE
    if len(a) <= size:
        return operator.sum_of_parts((a @ b).double())
    terms = [x @ y for x, y in zip(a.split(size), b.split(size), strict=True)]
    return operator.sum_of_parts(torch.stack(terms).sum(dtype=torch.float64))


def length(operator: Operator, vector: Tensor, square: float | None = None) -> float:
    """The norm. `square` is its `inner` with itself, if that is known."""
    square = float(inner(operator, vector, vector)) if square is None else square
    if 1e-24 < square < 1e36:
        return square**0.5
    # The squares of a steep or a dead net's products leave the range of float32.
    wide = [
        torch.linalg.vector_norm(part, dtype=torch.float64) for part in vector.split(_GPU_PIECE)
    ]
    return float(operator.sum_of_parts(torch.stack(wide).square().sum()).sqrt())
