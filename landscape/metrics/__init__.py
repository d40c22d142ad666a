"""The built-in metrics. Each is a callable of a `Probe`, as a user's own is."""

from landscape.metrics.activation_stats import ActivationStats
from landscape.metrics.beta_smoothness import BetaSmoothness
from landscape.metrics.covariate_shift import CovariateShift
from landscape.metrics.gradient_predictiveness import GradientPredictiveness
from landscape.metrics.loss_landscape import LossLandscape
from landscape.metrics.rescaling import Rescaling
from landscape.metrics.sharpness import Sharpness

__all__ = [
    "ActivationStats",
    "BetaSmoothness",
    "CovariateShift",
    "GradientPredictiveness",
    "LossLandscape",
    "Rescaling",
    "Sharpness",
]
