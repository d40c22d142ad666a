"""The seven measures, each reduced to one number a step by the library's own metrics.

They share one table because the metrics' own tables would treble the size of a result file.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from landscape import Probe
from landscape.metrics import (
    BetaSmoothness,
    CovariateShift,
    GradientGrowth,
    GradientPredictiveness,
    LossLandscape,
    Sharpness,
    StableRank,
)

_SHIFTED_LAYERS = 9  # all of VGG-11's, and evenly spaced ones of a deeper net


def measures(probe: Probe, multiples: Sequence[float], direction: str) -> dict[str, np.float32]:
    # The gradients come first, so that the loss band reuses their passes.
    change = _values(GradientPredictiveness(multiples, direction)(probe)["difference"])
    losses = _values(LossLandscape(multiples, direction)(probe)["loss"])
    cosines = _values(CovariateShift(at_most=_SHIFTED_LAYERS)(probe)["cosine"])
    hidden_norms = _values(GradientGrowth()(probe)["norm"])[:-1]
    last_hidden = list(probe.layers)[-2]
    with np.errstate(all="ignore"):  # a dead net's 0 / 0 is stored as NaN
        row = {
            "loss_band": np.ptp(losses),
            "gradient_change": change.max(),
            "beta": BetaSmoothness(multiples, direction)(probe)["beta"],
            "sharpness": _sharpness(probe),
            "covariate_shift": 1 - cosines[1:].mean(),  # nothing comes before the first layer
            "stable_rank": _values(StableRank([last_hidden])(probe)["rank"])[0],
            "gradient_growth": (hidden_norms[0] / hidden_norms[-1])
            ** (1 / (len(hidden_norms) - 1)),
        }
        return {name: np.float32(value) for name, value in row.items()}


def _sharpness(probe: Probe) -> float:
    """NaN under a stopped gradient. A second backward pass there holds BN's statistics fixed, and
    gives neither the loss's Hessian nor the Jacobian of the update, which is not symmetric.
    """
    if any(getattr(module, "stops_gradient", False) for module in probe.modules.values()):
        return math.nan
    found = Sharpness(tol=0.05)(probe)
    return found["largest"] if found["converged"] else math.nan


def _values(field: Any) -> np.ndarray:
    return np.array([float(value) for value in field.values])
