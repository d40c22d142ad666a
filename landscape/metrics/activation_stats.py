from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from landscape.metrics.settings import check_count, layer_names
from landscape.probing import Probe
from landscape.results import labelled


@dataclass
class ActivationStats:
    """The distribution of each layer's activations, and how it changes by the next step.

    `mean`, `variance` and `percentiles` are over all of a layer's activations, and `histogram`
    counts them in equal bins from `low` to `high`; `bins=0` leaves it out. `mean_change` and
    `variance_change` are the absolute change of each channel's moment, averaged over channels,
    from this step's forward pass to the next one's, each with its own batch and noise. With
    `per_channel`, the channels' own moments are stored too, padded with NaN; a number there keeps
    only that many channels of each layer. They are `channel_mean` and `channel_variance`.

    The channel axis is that of the latest convolution or linear layer, unless you give
    `channel_axis`.
    """

    layers: Sequence[str] | None = None
    percentiles: Sequence[float] = (0.1, 1, 5, 15, 25, 50, 75, 85, 95, 99, 99.9)
    bins: int = 64
    per_channel: bool | int = True
    channel_axis: int | None = None

    def __post_init__(self) -> None:
        self.layers = layer_names(self.layers)
        self.percentiles = tuple(map(float, self.percentiles))
        if not self.percentiles or not all(0 <= q <= 100 for q in self.percentiles):
            raise ValueError(f"percentiles must lie from 0 to 100, not {self.percentiles}")
        if not isinstance(self.bins, int) or self.bins < 0:
            raise ValueError(f"bins must be a whole number, 0 or more, not {self.bins!r}")
        if not isinstance(self.per_channel, bool):
            check_count("per_channel", self.per_channel, least=0)

    def __call__(self, probe: Probe) -> Generator[dict[str, Any], Probe, dict[str, Any]]:
        activations = probe.activations(self.layers, self.channel_axis)
        names = list(self.layers or activations)
        now = _channel_moments(activations, names)
        row = self._distributions(activations, names, now)
        del probe, activations  # so that they are not held through the next step
        following = yield row | _changes(now, {}, names)
        later = _channel_moments(following.activations(names, self.channel_axis), names)
        return row | _changes(now, later, names)

    @np.errstate(invalid="ignore", over="ignore")
    def _distributions(
        self, activations: Mapping[str, Tensor], names: list[str], moments: dict[str, np.ndarray]
    ) -> dict[str, Any]:
        shapes = [self._shape(activations.get(name)) for name in names]
        quantiles, counts = (np.array(part) for part in zip(*shapes, strict=True))
        means, variances = zip(*(moments[name] for name in names), strict=True)
        pooled = [v.mean() + m.var() for m, v in zip(means, variances, strict=True)]
        row = {
            "mean": labelled([mean.mean() for mean in means], layer=names),
            "variance": labelled(pooled, layer=names),
            "low": labelled(quantiles[:, 0], layer=names),
            "high": labelled(quantiles[:, -1], layer=names),
            "percentiles": labelled(quantiles[:, 1:-1], layer=names, percentile=self.percentiles),
        }
        if self.bins:
            row["histogram"] = labelled(counts, layer=names, bin=None)
        if self.per_channel:
            kept = None if self.per_channel is True else self.per_channel
            for field, values in {"channel_mean": means, "channel_variance": variances}.items():
                row[field] = labelled(_padded(values)[:, :kept], layer=names, channel=None)
        return row

    def _shape(self, activation: Tensor | None) -> tuple[np.ndarray, np.ndarray]:
        """The lowest value, the percentiles and the highest, and the histogram, from one sort."""
        levels = np.array([0, *self.percentiles, 100]) / 100
        values = np.array([np.nan]) if activation is None else _sorted(activation)
        if not np.isfinite(values[[0, -1]]).all():
            ends = np.where(levels == 0, values[0], np.where(levels == 1, values[-1], np.nan))
            return ends, np.zeros(self.bins, dtype=np.int64)
        place = levels * (len(values) - 1)
        below, above = (values[rounded(place).astype(int)] for rounded in (np.floor, np.ceil))
        quantiles = below + (above.astype(float) - below) * (place % 1)
        edges = np.linspace(float(values[0]), float(values[-1]), self.bins + 1)
        starts = np.searchsorted(values, edges[:-1].astype(values.dtype))
        return quantiles, np.diff(starts, append=len(values))


def _sorted(activation: Tensor) -> np.ndarray:
    flat = activation.flatten()
    # On a CPU, NumPy sorts many times faster than torch.
    return flat.sort().values.cpu().numpy() if flat.is_cuda else np.sort(flat.numpy())


def _channel_moments(activations: Mapping[str, Tensor], names: list[str]) -> dict[str, np.ndarray]:
    """For each layer, the channels' means above their variances."""
    moments = dict.fromkeys(names, np.full((2, 1), np.nan))
    for name, activation in activations.items():
        samples = activation.to(torch.float64, copy=True)
        mean = samples.mean(0)
        moments[name] = torch.stack([mean, samples.sub_(mean).square_().mean(0)]).cpu().numpy()
    return moments


def _changes(
    now: dict[str, np.ndarray], later: dict[str, np.ndarray], names: list[str]
) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):
        changes = np.array([np.abs(later.get(n, np.nan) - now[n]).mean(axis=1) for n in names])
    return {
        "mean_change": labelled(changes[:, 0], layer=names),
        "variance_change": labelled(changes[:, 1], layer=names),
    }


def _padded(rows: Sequence[np.ndarray]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([np.pad(row, (0, width - len(row)), constant_values=np.nan) for row in rows])
