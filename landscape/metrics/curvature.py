"""What the metrics of the Hessian share: which part of it they see, and their random numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from landscape.metrics.settings import check_count, layer_names
from landscape.probing import Probe, Vector
from landscape.probing.placement.vectors import flat_draw, flatten, unflatten
from landscape.spectra.operator import Operator


@dataclass(kw_only=True)
class Curvature:
    """`layers` names modules, and restricts the Hessian to the block of their parameters.

    `matrix="gauss_newton"` takes the Gauss-Newton matrix in the Hessian's place: that of the
    model's outputs, or of those of the module `output`.
    """

    layers: Sequence[str] | None = None
    matrix: str = "hessian"
    output: str | None = None

    def __post_init__(self) -> None:
        self.layers = layer_names(self.layers)
        if self.matrix not in ("hessian", "gauss_newton"):
            raise ValueError(f"matrix must be hessian or gauss_newton, not {self.matrix!r}")
        if self.output is not None and self.matrix == "hessian":
            raise ValueError("output is for matrix='gauss_newton'")

    def hvp(self, probe: Probe) -> Callable[[Vector], Vector]:
        if self.matrix == "hessian":
            return probe.hvp
        return probe.gauss_newton(None if self.output is None else str(self.output))

    def params(self, probe: Probe) -> Vector:
        if self.layers is None:
            return probe.params
        chosen: set[str] = set()
        for layer in self.layers:
            if not (own := probe.parameters_of(probe.module(layer))):
                raise ValueError(f"the module {layer!r} has no trained parameter")
            chosen.update(own)
        return {name: value for name, value in probe.params.items() if name in chosen}


@dataclass(kw_only=True)
class RandomisedCurvature(Curvature):
    """Its random vectors follow from `seed` and the step alone, so a resumed run repeats them."""

    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("seed", self.seed, least=0)

    def generator(self, probe: Probe) -> np.random.Generator:
        return np.random.default_rng([self.seed, probe.step])


def as_operator(hvp: Callable[[Vector], Vector], like: Vector) -> Operator:
    def times(flat: Tensor) -> Tensor:
        return flatten(hvp(unflatten(flat, like)), like)

    parts = list(like.values())
    dtype = reduce(torch.promote_types, (part.dtype for part in parts))
    size = sum(part.numel() for part in parts)
    return Operator(times, size, dtype, parts[0].device, lambda draw: flat_draw(draw, like))
