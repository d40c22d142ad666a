"""What surrounds each hidden layer of the MLP and the VGG, and the scale of their weights."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from landscape.errors import InputError
from landscape.models.stack import NoiseFactory, NormFactory, Stack, number_in

_ACTIVATIONS = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh}


@dataclass(frozen=True)
class Recipe:
    """Its fields are the keys of the same names in `conf/model/`."""

    norm: NormFactory | None
    noise: NoiseFactory | None
    activation: str = "relu"
    norm_at: str = "before"
    dropout: float = 0
    dropout_at: str = "hidden"

    def __post_init__(self) -> None:
        _check_choice("activation", self.activation, *_ACTIVATIONS)
        _check_choice("norm_at", self.norm_at, "before", "after")
        _check_choice("dropout_at", self.dropout_at, "hidden", "head")
        if type(self.dropout) not in (int, float) or not 0 <= self.dropout < 1:
            raise InputError(f"model.dropout must be from 0 to below 1, not {self.dropout!r}")

    @property
    def bias(self) -> bool:
        """A normaliser straight after a layer brings its own."""
        return not self.norm or self.norm_at == "after"

    def add_hidden(
        self, net: Stack, name: str, layer: nn.Linear | nn.Conv2d, pool: nn.Module | None = None
    ) -> None:
        number = number_in(name)
        if number != "1":
            self._add_dropout(net, f"dropout{number}", "hidden")
        activation = (f"{self.activation}{number}", _ACTIVATIONS[self.activation]())
        pooling = [(f"pool{number}", pool)] if pool else []
        if self.norm_at == "before":
            net.add_layer(name, layer, self.norm, self.noise)
            # Max-pooling commutes with a rising function, and this order leaves it less work.
            rest = [*pooling, activation]
        else:
            net.add_layer(name, layer, self.norm, self.noise, between=[activation])
            rest = pooling
        for module_name, module in rest:
            net.add_module(module_name, module)

    def add_head(self, net: Stack, layer: nn.Linear) -> None:
        self._add_dropout(net, "dropout", "head")
        net.add_module("head", layer)

    def _add_dropout(self, net: Stack, name: str, place: str) -> None:
        if self.dropout and self.dropout_at == place:
            net.add_module(name, nn.Dropout(self.dropout))


def scale_weights(net: nn.Module, factor: float) -> None:
    """Multiply the weights of every linear and convolutional layer, the last included."""
    if type(factor) not in (int, float) or not 0 < factor < math.inf:
        raise InputError(f"model.init_scale must be a number above 0, not {factor!r}")
    with torch.no_grad():
        for layer in net.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.weight.mul_(factor)


def _check_choice(key: str, value: Any, *choices: str) -> None:
    if value not in choices:
        raise InputError(f"model.{key} must be one of {', '.join(choices)}, not {value!r}")
