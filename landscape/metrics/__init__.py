"""The built-in metrics. Each is a callable of a `Probe`, as a user's own is."""

from landscape.metrics.activation_stats import ActivationStats
from landscape.metrics.adaptive_sharpness import AdaptiveSharpness
from landscape.metrics.angular_update import AngularUpdate
from landscape.metrics.batch_dependence import BatchDependence
from landscape.metrics.batch_sharpness import BatchSharpness
from landscape.metrics.beta_smoothness import BetaSmoothness
from landscape.metrics.covariate_shift import CovariateShift
from landscape.metrics.critical_sharpness import CriticalSharpness
from landscape.metrics.eigen_surface import EigenSurface
from landscape.metrics.eigenvectors import Eigenvectors
from landscape.metrics.expected_batch_sharpness import ExpectedBatchSharpness
from landscape.metrics.gradient_growth import GradientGrowth
from landscape.metrics.gradient_predictiveness import GradientPredictiveness
from landscape.metrics.hessian_diagonal import HessianDiagonal
from landscape.metrics.hessian_trace import HessianTrace
from landscape.metrics.interpolation import Interpolation
from landscape.metrics.invariant_sharpness import InvariantSharpness
from landscape.metrics.layer_scales import LayerScales
from landscape.metrics.loss_landscape import LossLandscape
from landscape.metrics.loss_surface import LossSurface
from landscape.metrics.mode_gap import ModeGap
from landscape.metrics.noise_scale import NoiseScale
from landscape.metrics.principal_plane import PrincipalPlane
from landscape.metrics.rescaling import Rescaling
from landscape.metrics.saturation import Saturation
from landscape.metrics.sharpness import Sharpness
from landscape.metrics.spectral_density import SpectralDensity
from landscape.metrics.stability import Stability
from landscape.metrics.stable_rank import StableRank
from landscape.metrics.update_sharpness import UpdateSharpness
from landscape.metrics.variance_shift import VarianceShift

__all__ = [
    "ActivationStats",
    "AdaptiveSharpness",
    "AngularUpdate",
    "BatchDependence",
    "BatchSharpness",
    "BetaSmoothness",
    "CovariateShift",
    "CriticalSharpness",
    "EigenSurface",
    "Eigenvectors",
    "ExpectedBatchSharpness",
    "GradientGrowth",
    "GradientPredictiveness",
    "HessianDiagonal",
    "HessianTrace",
    "Interpolation",
    "InvariantSharpness",
    "LayerScales",
    "LossLandscape",
    "LossSurface",
    "ModeGap",
    "NoiseScale",
    "PrincipalPlane",
    "Rescaling",
    "Saturation",
    "Sharpness",
    "SpectralDensity",
    "Stability",
    "StableRank",
    "UpdateSharpness",
    "VarianceShift",
]
