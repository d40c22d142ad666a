from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from landscape.metrics.per_layer import by_module
from landscape.metrics.settings import check_count
from landscape.metrics.sharpness import EigenvalueMetric
from landscape.probing import Probe, Vector
from landscape.probing.placement.vectors import dot, norm, unflatten
from landscape.results import labelled


class Eigenpairs(NamedTuple):
    """Unit eigenvectors, the fields that describe them, and whether each has converged."""

    vectors: list[Vector]
    row: dict[str, Any]
    """The fields `eigenvalue`, `residual` and `products`."""
    converged: np.ndarray


@dataclass
class EigenvectorMetric(EigenvalueMetric):
    """The base of the metrics that need the top eigenvectors."""

    def eigenpairs(self, probe: Probe, count: int) -> Eigenpairs:
        """Each vector's sign makes it point downhill."""
        search, like = self.search(probe, self.operator(probe)), probe.params_in(self.layers)
        if count > search.operator.size:
            raise ValueError(f"it needs {count} vectors, but there are {search.operator.size}")
        found, flat = search.top_vectors(count)
        vectors: list[Vector] = []
        for vector in (unflatten(each, like) for each in flat):
            sign = -1 if dot(vector, probe.grad) > 0 else 1
            vectors.append({name: sign * part for name, part in vector.items()})
        ranks = range(1, count + 1)
        row = {
            "eigenvalue": labelled([each.value for each in found], rank=ranks),
            "residual": labelled([each.residual for each in found], rank=ranks),
            "products": search.products,
        }
        return Eigenpairs(vectors, row, np.array([each.converged for each in found]))


@dataclass
class Eigenvectors(EigenvectorMetric):
    """The unit eigenvectors of the `top` largest eigenvalues, and where in the model they lie.

    `weight` (rank, layer) is the share of a vector's squared length on each module's own
    parameters. With `vectors`, the field `vector.NAME` (rank, …) is its part for parameter NAME.
    Each vector is as large as the model, and its sign makes it point downhill.

    `eigenvalue` and `residual` (rank) are as for `Sharpness`. A vector is off by an angle of at
    most about `residual` over the gap to the next eigenvalue, so lower `tol` where those lie close.
    """

    top: int = 1
    vectors: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("top", self.top)

    def __call__(self, probe: Probe) -> dict[str, Any]:
        vectors, row, converged = self.eigenpairs(probe, self.top)
        ranks, owned = range(1, self.top + 1), by_module(vectors[0])
        weights = [[norm({n: v[n] for n in own}) ** 2 for own in owned.values()] for v in vectors]
        row["weight"] = labelled(weights, rank=ranks, layer=list(owned))
        for name, part in vectors[0].items() if self.vectors else ():
            axes = dict.fromkeys(f"{name}_axis{index}" for index in range(part.ndim))
            row[f"vector.{name}"] = labelled([v[name] for v in vectors], rank=ranks, **axes)
        by_rank = (field for field in row if field not in ("residual", "products"))
        shapes = {field: (-1, *[1] * (len(row[field].axes) - 1)) for field in by_rank}
        return self.certified(probe, row, {f: converged.reshape(s) for f, s in shapes.items()})
