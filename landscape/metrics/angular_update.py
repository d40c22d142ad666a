import math
from typing import Any

from landscape.metrics.by_layer import ByLayer, is_trained
from landscape.metrics.filters import filter_norms, owner_of, per_output
from landscape.probing import Probe
from landscape.results import labelled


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
    sums, counts = zip(*(_angles(probe, name) for name in probe.layers[layer].weights), strict=True)
    return sum(sums) / (sum(counts) or math.nan)


def _angles(probe: Probe, name: str) -> tuple[float, float]:
    """Their sum and their number.

    From the chord between the directions: an arc cosine would lose a small angle.
    """
    owner = owner_of(probe, name)
    before, after = probe.params[name].double(), probe.updated[name].double()
    lengths = filter_norms(before, owner), filter_norms(after, owner)
    before, after = before / lengths[0], after / lengths[1]
    angles = 2 * filter_norms(after - before, owner).atan2(filter_norms(after + before, owner))
    counts = per_output(lengths[0] * lengths[1], owner) != 0
    return float(per_output(angles, owner).where(counts, 0).sum()), float(counts.sum())
