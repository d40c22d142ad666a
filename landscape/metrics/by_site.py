"""What the metrics of each layer's output share: where it is taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from landscape.metrics.settings import layer_names
from landscape.probing import Probe, tensors_in


@dataclass
class BySite:
    """The outputs are those that `ActivationStats` takes, by default of every layer."""

    layers: Sequence[str] | None = None

    def __post_init__(self) -> None:
        self.layers = layer_names(self.layers)

    def sites(self, probe: Probe) -> dict[str, nn.Module]:
        own: dict[str, str] = getattr(probe.modules[""], "activation_sites", dict)()
        if not (labels := (self.layers and probe.matching(self.layers)) or own or probe.layers):
            raise ValueError("the model calls no layer with a weight of two or more dimensions")
        return {label: probe.module(own.get(label, label)) for label in labels}


def first_tensor(label: str, output: Any) -> Tensor:
    """The first tensor in a module's output."""
    if (tensor := next(tensors_in(output), None)) is None:
        raise ValueError(f"the module {label!r} returns no tensor")
    return tensor
