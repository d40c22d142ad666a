"""Orthonormal vectors, kept as the rows of a few matrices so that each is read once."""

import numpy as np
import torch
from torch import Tensor

from landscape.spectra.operator import Operator

_ROWS = 4


class Basis:
    """A growing set of orthonormal flat vectors."""

    def __init__(self, operator: Operator) -> None:
        self._operator, self._count = operator, 0
        self._matrices: list[Tensor] = []

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Tensor:
        return self._matrices[index // _ROWS][index % _ROWS]

    def append(self, vector: Tensor) -> None:
        """Add a copy of a unit vector that is orthogonal to the others."""
        if self._count % _ROWS == 0:
            self._matrices.append(self._operator.empty(_ROWS))
        self[self._count].copy_(vector)
        self._count += 1

    def remove_from(self, vector: Tensor) -> Tensor:
        """Subtract the vector's projection onto the basis, and return that one's squared length."""
        matrices = self._filled()
        if not matrices:
            return vector.new_zeros((), dtype=torch.float64)
        overlaps = self._operator.sum_of_parts(torch.cat([rows @ vector for rows in matrices]))
        for rows, weights in zip(matrices, overlaps.split(_ROWS), strict=True):
            vector.addmv_(rows.T, weights, alpha=-1)
        return overlaps.double().square().sum()

    def mixed(self, weights: np.ndarray) -> Tensor:
        """The combinations of the vectors that the columns of `weights` give, as rows."""
        mixtures = self._operator.empty(weights.shape[1]).zero_()
        parts = torch.tensor(weights.T.copy()).to(mixtures).split(_ROWS, 1)
        for rows, part in zip(self._filled(), parts, strict=True):
            mixtures.addmm_(part, rows)
        return mixtures

    def _filled(self) -> list[Tensor]:
        return [rows[: self._count - _ROWS * index] for index, rows in enumerate(self._matrices)]
