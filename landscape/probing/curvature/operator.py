"""The one shape of all curvature: a symmetric matrix that is known by its products."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import overload

import numpy as np
import torch
from torch import Tensor

from landscape.probing.placement.vectors import (
    Vector,
    checked_vector,
    flat_draw,
    flatten,
    unflatten,
)


@dataclass(frozen=True)
class CurvatureOperator:
    """A curvature matrix H, such as the Hessian, over some parameters.

    `H @ v` takes a flat tensor, or a dict by parameter name, and returns the same kind. A dict of
    only some parameters is multiplied by their block.
    """

    product: Callable[[Vector], dict[str, Tensor]]
    params: Vector
    """The weights of its parameters, in the order of a flat vector."""

    @cached_property
    def size(self) -> int:
        """The number of rows."""
        return sum(part.numel() for part in self.params.values())

    @cached_property
    def dtype(self) -> torch.dtype:
        """The type of a flat vector."""
        return reduce(torch.promote_types, (part.dtype for part in self.params.values()))

    @overload
    def __matmul__(self, vector: Tensor) -> Tensor: ...
    @overload
    def __matmul__(self, vector: Vector) -> dict[str, Tensor]: ...
    def __matmul__(self, vector: Tensor | Vector) -> Tensor | dict[str, Tensor]:
        if isinstance(vector, Tensor):
            return flatten(self @ unflatten(vector, self.params), self.params)
        return self.product(checked_vector(vector, self.params))

    __call__ = __matmul__

    def block(self, names: Iterable[str]) -> "CurvatureOperator":
        """The rows and columns of these parameters."""
        chosen = set(names)
        params = {name: part for name, part in self.params.items() if name in chosen}
        return CurvatureOperator(self.product, params)

    def scaled(self, diagonal: Mapping[str, Tensor | float]) -> "CurvatureOperator":
        """DHD. The diagonal of D is given by parameter, and is 1 for those left out."""

        def times_diagonal(vector: Vector) -> dict[str, Tensor]:
            return {name: diagonal.get(name, 1) * part for name, part in vector.items()}

        return CurvatureOperator(lambda v: times_diagonal(self @ times_diagonal(v)), self.params)

    def shifted(self, diagonal: Mapping[str, float]) -> "CurvatureOperator":
        """H + D, where D has one number for each parameter."""

        def product(vector: Vector) -> dict[str, Tensor]:
            return {n: p.add(vector[n], alpha=diagonal[n]) for n, p in self.product(vector).items()}

        return CurvatureOperator(product, self.params)

    # Both draw with NumPy, so that a seed gives the same vector on every device.
    def gaussian(self, generator: np.random.Generator) -> Tensor:
        """A flat vector of standard normal numbers."""
        return self._drawn(lambda count: generator.standard_normal(count, dtype=np.float32))

    def signs(self, generator: np.random.Generator) -> Tensor:
        """A flat vector of random signs."""
        return self._drawn(lambda count: 2 * generator.integers(2, size=count, dtype=np.int8) - 1)

    def _drawn(self, draw: Callable[[int], np.ndarray]) -> Tensor:
        return flat_draw(draw, self.params).to(self.dtype)
