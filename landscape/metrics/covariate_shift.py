import math
from typing import Any

from landscape.metrics.by_layer import ByLayer, is_trained
from landscape.probing import Probe
from landscape.probing.placement.vectors import cosine, distance
from landscape.results import labelled


class CovariateShift(ByLayer):
    """How much updating the earlier layers changes a layer's gradient.

    `difference` = ‖G − G′‖₂ and `cosine` = cos(G, G′), for each layer.

    G is the gradient of the layer's weight. G′ is the same with every parameter that acts before
    the layer at its value after the real update. A layer that is tied, frozen or not called gets
    NaN, and so do all layers at a step that made no update.
    """

    needs_optimizer = True

    def __call__(self, probe: Probe) -> dict[str, Any]:
        names = self.names(probe)
        difference: dict[str, Any] = dict.fromkeys(names, math.nan)
        cosines = dict(difference)
        for name, shifted in probe.shifted_grads([n for n in names if _has_shift(probe, n)]):
            difference[name] = distance(shifted, probe.grad)
            cosines[name] = cosine(shifted, probe.grad)
        return {
            "difference": labelled(list(difference.values()), layer=names),
            "cosine": labelled(list(cosines.values()), layer=names),
        }


def _has_shift(probe: Probe, name: str) -> bool:
    return is_trained(probe, name) and not probe.layers[name].tied and not probe.skipped
