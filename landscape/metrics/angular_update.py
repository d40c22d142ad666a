import math
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from landscape.metrics.by_layer import ByLayer, is_trained
from landscape.metrics.filters import filter_norms, owner_of, per_output, unit_axis
from landscape.probing import Probe
from landscape.results import labelled

_PIECE = 2**16  # numbers


class AngularUpdate(ByLayer):
    """How far an update turns each unit's weights.

    `angle`, in radians, between a unit's weights before and after the update, averaged over
    each layer's units (Kosson et al., arXiv 2305.17212).

    A unit whose weights are all 0 has no direction, and is left out. A layer that is frozen, or
    that the step skips, gets NaN.
    """

    needs_optimizer = True

    def __call__(self, probe: Probe) -> dict[str, Any]:
        names = self.names(probe)
        return {"angle": labelled([_mean_angle(probe, name) for name in names], layer=names)}


def _mean_angle(probe: Probe, layer: str) -> float:
    if probe.skipped or not is_trained(probe, layer):
        return math.nan
    pieces = (piece for name in probe.layers[layer].weights for piece in _pieces(probe, name))
    sums, counts = map(sum, zip(*(_angles(*piece) for piece in pieces), strict=True))
    return sums / (counts or math.nan)


def _pieces(probe: Probe, name: str) -> Iterator[tuple[Tensor, Tensor, nn.Module]]:
    """Some units' weights before and after the update. On a CPU, few enough for its cache."""
    before, after, owner = probe.params[name], probe.updated[name], owner_of(probe, name)
    if type(before) is not Tensor or not before.is_cpu or (axis := unit_axis(owner)) is None:
        yield before, after, owner
    else:
        units = max(1, _PIECE * before.shape[axis] // max(1, before.numel()))
        for pair in zip(before.split(units, axis), after.split(units, axis), strict=True):
            yield *pair, owner


def _angles(before: Tensor, after: Tensor, owner: nn.Module) -> tuple[float, float]:
    """Their sum and their number.

    From the chord between the directions: an arc cosine would lose a small angle.
    """
    before, after = before.double(), after.double()
    lengths = filter_norms(before, owner), filter_norms(after, owner)
    before, after = before / lengths[0], after / lengths[1]
    angles = 2 * filter_norms(after - before, owner).atan2(filter_norms(after + before, owner))
    counts = per_output(lengths[0] * lengths[1], owner) != 0
    return float(per_output(angles, owner).where(counts, 0).sum()), float(counts.sum())
