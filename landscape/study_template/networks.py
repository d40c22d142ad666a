"""The study's model. `conf/model/two_layers.yaml` holds its settings."""

import math

from torch import nn

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "gelu": nn.GELU}


def two_layers(
    input_shape: tuple[int, ...], outputs: int, width: int, activation: str
) -> nn.Module:
    """`input_shape` and `outputs` come from the data."""
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(math.prod(input_shape), width),
        ACTIVATIONS[activation](),
        nn.Linear(width, width),
        ACTIVATIONS[activation](),
        nn.Linear(width, outputs),
    )
