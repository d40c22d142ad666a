"""What the metrics of the Hessian share: which part of it they see, and their random numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from landscape.metrics.settings import check_count, layer_names
from landscape.probing import CurvatureOperator, Probe


@dataclass(kw_only=True)
class Curvature:
    """`layers` names modules, and restricts the Hessian to the block of their parameters.

    `matrix="gauss_newton"` takes the Gauss-Newton matrix in the Hessian's place: that of the
    model's outputs, or of those of the module `output`.
    """

    layers: Sequence[str] | None = None
    matrix: str = "hessian"
    output: str | None = None
    uses_curvature: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.layers = layer_names(self.layers)
        if self.matrix not in ("hessian", "gauss_newton"):
            raise ValueError(f"matrix must be hessian or gauss_newton, not {self.matrix!r}")
        if self.output is not None and self.matrix == "hessian":
            raise ValueError("output is for matrix='gauss_newton'")

    def operator(self, probe: Probe) -> CurvatureOperator:
        """The matrix that this metric is about."""
        output = None if self.output is None else str(self.output)
        return probe.curvature(self.matrix, self.layers, output)


@dataclass(kw_only=True)
class RandomisedCurvature(Curvature):
    """Its random vectors follow from `seed` and the step alone, so a resumed run repeats them."""

    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("seed", self.seed, least=0)

    def generator(self, probe: Probe) -> np.random.Generator:
        return np.random.default_rng([self.seed, probe.step])
