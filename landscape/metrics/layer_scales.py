import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from landscape.metrics.selection import layer_names
from landscape.probing import Probe
from landscape.probing.vectors import norm
from landscape.results import labelled


@dataclass
class LayerScales:
    """For each layer's weight w, without its bias: ‖w‖₂, ‖g‖₂ and `effective_lr` = lr / ‖w‖².

    Before a normaliser only w's direction matters, and SGD turns it at that effective rate.
    A layer that is frozen, or that the step skips, gets NaN.
    """

    layers: Sequence[str] | None = None

    def __post_init__(self) -> None:
        self.layers = layer_names(self.layers)

    def __call__(self, probe: Probe) -> dict[str, Any]:
        names = list(self.layers or probe.layers)
        if not names:
            raise ValueError("the model calls no layer with a weight of two or more dimensions")
        columns = zip(*(_scales(probe, name) for name in names), strict=True)
        fields = zip(("weight_norm", "gradient_norm", "effective_lr"), columns, strict=True)
        return {field: labelled(values, layer=names) for field, values in fields}


def _scales(probe: Probe, layer: str) -> tuple[float, float, float]:
    if not _is_trained(probe, layer):
        return math.nan, math.nan, math.nan
    weights = probe.layers[layer].weights
    size = norm({name: probe.params[name] for name in weights})
    gradient = norm({name: probe.grad[name] for name in weights})
    return float(size), float(gradient), float(probe.lrs[weights[0]] / size**2)


def _is_trained(probe: Probe, name: str) -> bool:
    if layer := probe.layers.get(name):
        return all(weight in probe.params for weight in layer.weights)
    if not any(weight.ndim >= 2 for weight in probe.module(name).parameters(recurse=False)):
        raise ValueError(f"{name!r} is not a layer; the layers are {list(probe.layers)}")
    return False
