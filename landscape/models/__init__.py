"""Networks, normalisers and noise."""

from landscape.models.deep_linear import deep_linear
from landscape.models.lp_norm import LpNorm
from landscape.models.noise import Noise
from landscape.models.normalisers import (
    batch_norm,
    ghost_norm,
    group_norm,
    instance_norm,
    layer_norm,
    lp_norm,
)
from landscape.models.perceptron import mlp
from landscape.models.resnet import resnet
from landscape.models.transformer import Transformer
from landscape.models.vgg import vgg

__all__ = [
    "LpNorm",
    "Noise",
    "Transformer",
    "batch_norm",
    "deep_linear",
    "ghost_norm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "lp_norm",
    "mlp",
    "resnet",
    "vgg",
]
