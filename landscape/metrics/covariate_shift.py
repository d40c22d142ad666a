import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch.nn.utils.parametrize import is_parametrized

from landscape.metrics.selection import layer_names
from landscape.probing import Probe
from landscape.probing.vectors import cosine, distance
from landscape.results import labelled


@dataclass
class CovariateShift:
    """‖G − G′‖₂ and cos(G, G′) for each layer.

    G is the gradient of the layer's weight. G′ is the same with every parameter that acts before
    the layer at its value after the real update. A layer that is tied, frozen or not called gets
    NaN, and so do all layers at a step that made no update.
    """

    layers: Sequence[str] | None = None

    def __post_init__(self) -> None:
        self.layers = layer_names(self.layers)

    def __call__(self, probe: Probe) -> dict[str, Any]:
        names = list(self.layers or probe.layers)
        if not names:
            raise ValueError("the model calls no layer with a weight of two or more dimensions")
        difference: dict[str, Any] = dict.fromkeys(names, math.nan)
        cosines = dict(difference)
        for name, shifted in probe.shifted_grads([n for n in names if _has_shift(probe, n)]):
            difference[name] = distance(shifted, probe.grad)
            cosines[name] = cosine(shifted, {weight: probe.grad[weight] for weight in shifted})
        return {
            "difference": labelled(list(difference.values()), layer=names),
            "cosine": labelled(list(cosines.values()), layer=names),
        }


def _has_shift(probe: Probe, name: str) -> bool:
    if layer := probe.layers.get(name):
        trained = all(weight in probe.params for weight in layer.weights)
        return trained and not layer.tied and not probe.skipped
    module = probe.module(name)
    if not any(weight.ndim >= 2 for weight in module.parameters(is_parametrized(module))):
        raise ValueError(f"{name!r} is not a layer; the layers are {list(probe.layers)}")
    return False
