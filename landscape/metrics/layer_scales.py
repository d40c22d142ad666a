import math
from typing import Any

from landscape.metrics.by_layer import ByLayer, is_trained
from landscape.probing import Probe
from landscape.probing.placement.vectors import norm
from landscape.results import labelled


class LayerScales(ByLayer):
    """Each layer's `weight_norm` = ‖w‖₂, `gradient_norm` = ‖g‖₂ and `effective_lr` = lr / ‖w‖².

    w is the layer's weight, without its bias.
    Before a normaliser only w's direction matters, and SGD turns it at that effective rate.
    A layer that is frozen, or that the step skips, gets NaN.
    """

    needs_optimizer = True

    def __call__(self, probe: Probe) -> dict[str, Any]:
        names = self.names(probe)
        columns = zip(*(_scales(probe, name) for name in names), strict=True)
        fields = zip(("weight_norm", "gradient_norm", "effective_lr"), columns, strict=True)
        return {field: labelled(values, layer=names) for field, values in fields}


def _scales(probe: Probe, layer: str) -> tuple[float, float, float]:
    if not is_trained(probe, layer):
        return math.nan, math.nan, math.nan
    weights = probe.layers[layer].weights
    size = norm({name: probe.params[name] for name in weights})
    gradient = norm({name: probe.grad[name] for name in weights})
    return float(size), float(gradient), float(probe.lrs[weights[0]] / size**2)
