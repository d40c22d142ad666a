"""What the metrics of each layer's weights share: which layers they are about."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch.nn.utils.parametrize import is_parametrized

from landscape.metrics.settings import check_count, layer_names
from landscape.probing import Probe


@dataclass
class ByLayer:
    """The settings of the metrics of each layer's weights.

    `layers` defaults to those that the step calls. `at_most` takes only so many of them,
    evenly spaced from the first to the last.
    """

    layers: Sequence[str] | None = None
    at_most: int | None = None

    def __post_init__(self) -> None:
        self.layers = layer_names(self.layers)
        if self.at_most is not None:
            check_count("at_most", self.at_most, least=2)

    def names(self, probe: Probe) -> list[str]:
        if not (names := probe.matching(self.layers) if self.layers else list(probe.layers)):
            raise ValueError("the model calls no layer with a weight of two or more dimensions")
        count = min(self.at_most or len(names), len(names))
        return [names[round(place)] for place in np.linspace(0, len(names) - 1, count)]


def is_trained(probe: Probe, name: str) -> bool:
    """Whether the step calls this layer, and trains its weights."""
    if layer := probe.layers.get(name):
        return all(weight in probe.params for weight in layer.weights)
    module = probe.module(name)
    if not any(weight.ndim >= 2 for weight in module.parameters(is_parametrized(module))):
        raise ValueError(f"{name!r} is not a layer; the layers are {list(probe.layers)}")
    return False
