import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from landscape.metrics.per_layer import layer_parameters, stacked
from landscape.metrics.sampling import comparable_samples
from landscape.metrics.settings import check_count, layer_names
from landscape.probing import Probe, Vector
from landscape.probing.placement.vectors import distance, dot, norm


@dataclass
class NoiseScale:
    """`value` = tr Σ / ‖G‖², for the mean G and covariance Σ of an example's gradient.

    This is McCandlish et al.'s simple noise scale (arXiv 1812.06162). From n batches of bᵢ
    examples, B in all, with gradients gᵢ whose mean is ḡ, these two are unbiased:

        `variance` = Σ bᵢ‖gᵢ − ḡ‖² / (n − 1)      `squared_gradient` = ‖ḡ‖² − `variance` / B

    `value` is their ratio, or NaN if the second is not above 0. `standard_error` is by the
    jackknife, and needs three batches. `samples` is their number: see `Probe.samples`. `layers`
    and `per_layer` are as for `Sharpness`, and all layers share their passes.
    """

    samples: int | None = None
    layers: Sequence[str] | None = field(default=None, kw_only=True)
    per_layer: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        self.layers = layer_names(self.layers)
        if self.samples is not None:
            check_count("samples", self.samples, least=2)

    @np.errstate(invalid="ignore", divide="ignore", over="ignore")
    def __call__(self, probe: Probe) -> dict[str, Any]:
        mean = self._mean_gradient(probe)  # in a pass of its own, so that no gradient is kept
        groups = layer_parameters(probe, self.layers) if self.per_layer else {"": list(mean)}
        means = {layer: {name: mean[name] for name in own} for layer, own in groups.items()}
        sizes, sums = [], []
        for each in comparable_samples(probe, self.samples):
            sizes.append(each.size)
            pairs = ((distance(m, each.grad) ** 2, dot(m, each.grad)) for m in means.values())
            sums.append([list(map(float, pair)) for pair in pairs])
        rows = {
            layer: _row(np.array(sizes), gaps, overlaps, float(norm(means[layer]) ** 2))
            for layer, (gaps, overlaps) in zip(means, np.transpose(sums, (1, 2, 0)), strict=True)
        }
        return stacked(rows) if self.per_layer else rows[""]

    def _mean_gradient(self, probe: Probe) -> Vector:
        mean = {name: torch.zeros_like(w) for name, w in probe.params_in(self.layers).items()}
        seen = 0.0
        for each in comparable_samples(probe, self.samples):
            seen += (size := each.size)
            grad = each.grad
            for name, part in mean.items():
                part.lerp_(grad[name], size / seen)
        return mean


def _row(
    sizes: np.ndarray, gaps: np.ndarray, overlaps: np.ndarray, square: float
) -> dict[str, Any]:
    """From each batch's bᵢ, ‖gᵢ − ḡ‖² and gᵢ · ḡ, and from ‖ḡ‖²."""
    count, whole = len(sizes), sizes.sum()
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
