"""Networks, normalisers and noise."""

from landscape.models.deep_linear import deep_linear
from landscape.models.lp_norm import LpNorm
from landscape.models.noise import Noise
from landscape.models.normalisers import batch_norm, lp_norm
from landscape.models.vgg import vgg

__all__ = ["LpNorm", "Noise", "batch_norm", "deep_linear", "lp_norm", "vgg"]
