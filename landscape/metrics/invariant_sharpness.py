import math
from dataclasses import dataclass

from torch import Tensor

from landscape.metrics.filters import filter_norms, kind_of, owner_of, per_output
from landscape.metrics.sharpness import Sharpness
from landscape.probing import CurvatureOperator, Probe


@dataclass
class InvariantSharpness(Sharpness):
    """A sharpness that ignores the scale of the weights before a normaliser.

    `Sharpness` of DHD, which stays the same when a filter before a normaliser is rescaled.

    D is diagonal. It holds each filter's norm for that filter's weights and bias, and 1 for the
    other parameters. So this is the curvature per relative change of the filters, and cannot be
    compared with 2/lr. The invariance is exact up to the normaliser's ε.
    """

    def operator(self, probe: Probe) -> CurvatureOperator:
        if not (scales := _scales(probe)):
            probe.warn("InvariantSharpness found no trained filter to scale, so it is NaN")
            scales = {name: math.nan * value for name, value in probe.params.items()}
        return super().operator(probe).scaled(scales)


def _scales(probe: Probe) -> dict[str, Tensor]:
    scales = {}
    for name in (name for name in probe.params if kind_of(probe, name) == "weight"):
        owner = owner_of(probe, name)
        scales[name] = filter_norms(probe.params[name], owner)
        bias, of_bias = "bias".join(name.rsplit("weight", 1)), per_output(scales[name], owner)
        if bias in probe.params and probe.params[bias].shape == of_bias.shape:
            scales[bias] = of_bias
    return scales
