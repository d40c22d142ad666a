import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from landscape.metrics.sampling import comparable_samples
from landscape.metrics.settings import check_count
from landscape.probing import Probe, Vector
from landscape.probing.placement.vectors import distance, dot, norm


@dataclass
class NoiseScale:
    """`value` = tr Σ / ‖G‖², for the mean G and covariance Σ of an example's gradient.

    This is McCandlish et al.'s simple noise scale (arXiv 1812.06162). From n batches of bᵢ
    examples, B in all, with gradients gᵢ whose mean is ḡ, these two are unbiased:

        `variance` = Σ bᵢ‖gᵢ − ḡ‖² / (n − 1)      `squared_gradient` = ‖ḡ‖² − `variance` / B

    `value` is their ratio, or NaN if the second is not above 0. `standard_error` is by the
    jackknife, and needs three batches. `samples` is their number: see `Probe.samples`.
    """

    samples: int | None = None

    def __post_init__(self) -> None:
        if self.samples is not None:
            check_count("samples", self.samples, least=2)

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def __call__(self, probe: Probe) -> dict[str, Any]:
        mean = self._mean_gradient(probe)  # in a pass of its own, so that no gradient is kept
        sizes, gaps, overlaps = np.array(
            [
                (each.size, float(distance(each.grad, mean)) ** 2, float(dot(each.grad, mean)))
                for each in comparable_samples(probe, self.samples)
            ]
        ).T
        count, whole, square = len(sizes), sizes.sum(), float(norm(mean) ** 2)
        variance = sizes @ gaps / (count - 1)
        signal = square - variance / whole
        value = variance / signal if signal > 0 else math.nan

        # The same two without each batch in turn, which moves ḡ by −pull · (gᵢ − ḡ).
        pull = sizes / (whole - sizes)
        variances = (sizes @ gaps - whole * pull * gaps) / (count - 2)
        squares = square - 2 * pull * (overlaps - square) + pull**2 * gaps
        changes = (variances - value * (squares - variances / (whole - sizes))) / signal
        return {
            "value": value,
            "standard_error": changes.std() * math.sqrt(count - 1) if count > 2 else math.nan,
            "variance": variance,
            "squared_gradient": signal,
        }

    def _mean_gradient(self, probe: Probe) -> Vector:
        mean, seen = {name: torch.zeros_like(part) for name, part in probe.params.items()}, 0.0
        for each in comparable_samples(probe, self.samples):
            seen += (size := each.size)
            for name, part in each.grad.items():
                mean[name].lerp_(part, size / seen)
        return mean
