from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np

from landscape.metrics.curvature import LayerwiseCurvature
from landscape.metrics.settings import check_count
from landscape.probing import Probe
from landscape.results import labelled
from landscape.spectra.lanczos import lanczos


@dataclass
class SpectralDensity(LayerwiseCurvature):
    """The distribution of the Hessian's eigenvalues, by stochastic Lanczos quadrature.

    For each sample, Σ `weight` · f(`eigenvalue`) over the nodes estimates the mean of f over the
    spectrum. Nothing is smoothed. An iteration that ends early is padded with weights of 0.
    Both fields have the axes (sample, node), and `parameters` is the Hessian's size.
    """

    reads_gradient: ClassVar[bool] = False
    nodes: int = 48
    samples: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("nodes", self.nodes)
        check_count("samples", self.samples)

    def of_block(self, probe: Probe) -> dict[str, Any]:
        hessian, generator = self.operator(probe), self.generator(probe)
        eigenvalues, weights = np.full((2, self.samples, self.nodes), np.nan)
        for sample in range(self.samples):
            steps = islice(lanczos(hessian, hessian.signs(generator)), self.nodes)
            *_, matrix = (matrix for matrix, _ in steps)
            del steps  # and its vectors
            if matrix.is_finite:
                values, vectors = matrix.ritz
                padding = (0, self.nodes - len(values))
                eigenvalues[sample] = np.pad(values, padding, mode="edge")
                weights[sample] = np.pad(vectors[0] ** 2, padding)
        return {
            "eigenvalue": labelled(eigenvalues, sample=None, node=None),
            "weight": labelled(weights, sample=None, node=None),
            "parameters": hessian.size,
        }
