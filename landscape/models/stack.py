"""A chain of layers, each with an optional normaliser and noise."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch import nn

from landscape.errors import InputError

NormFactory = Callable[[int, int], nn.Module]
"""Makes a normaliser from the number of channels and of axes after them: 2 for images, else 0."""
NoiseFactory = Callable[[], nn.Module]
Weighted = TypeVar("Weighted", bound=nn.Linear | nn.Conv2d)


class Stack(nn.Sequential):
    """Named like `conv3`, `norm3`, `noise3`, so that a layer has one name in every arm."""

    def add_layer(
        self,
        name: str,
        layer: nn.Linear | nn.Conv2d,
        norm: NormFactory | None,
        noise: NoiseFactory | None,
        between: Iterable[tuple[str, nn.Module]] = (),
    ) -> None:
        """The named modules of `between` come after the layer and before its normaliser."""
        for module_name, module in [(name, layer), *between]:
            self.add_module(module_name, module)
        number = number_in(name)
        if norm:
            self.add_module(f"norm{number}", norm(len(layer.weight), layer.weight.ndim - 2))
        if noise:
            self.add_module(f"noise{number}", noise())

    def activation_sites(self) -> dict[str, str]:
        """For each layer, the module that gives its output after the normaliser and the noise."""
        sites = {}
        for name, module in self.named_children():
            if isinstance(module, nn.Linear | nn.Conv2d):
                layer = sites[name] = name
            elif sites and name in (f"norm{number_in(layer)}", f"noise{number_in(layer)}"):
                sites[layer] = name
        return sites


def glorot(kind: type[Weighted], *shape: int, **options: Any) -> Weighted:
    """A layer with Glorot's uniform weights and a zero bias.

    Only the weight draws random numbers, so arms with and without biases get the same weights.
    """
    with torch.random.fork_rng(devices=[]):
        layer = kind(*shape, **options)  # type: ignore[arg-type]
    nn.init.xavier_uniform_(layer.weight)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def lecun(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    """A linear layer with Gaussian weights of variance 1 / `inputs`, and a zero bias."""
    layer = glorot(nn.Linear, inputs, outputs, bias=bias)
    nn.init.normal_(layer.weight, std=inputs**-0.5)
    return layer


def check_counts(**counts: Any) -> None:
    """Refuse any of the `counts` that is no whole number from 1 up."""
    for name, count in counts.items():
        if type(count) is not int or count < 1:
            raise InputError(f"{name} must be a whole number, 1 or more, not {count!r}")


def number_in(name: str) -> str:
    """The digits of a layer's name: 3 for `conv3`."""
    return "".join(filter(str.isdigit, name))
