import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from landscape.memory import total_bytes
from landscape.metrics.curvature import RandomisedCurvature
from landscape.metrics.settings import check_count
from landscape.probing import CurvatureOperator, Probe
from landscape.spectra.trace import trace_samples

_MANY, _MOST_DEFLATED = 100, 60


@dataclass
class HessianTrace(RandomisedCurvature):
    """`value`, the mean of zᵀHz over vectors z of random signs (Hutchinson); its `standard_error`.

    The number of samples is fixed, because stopping once the error looks small biases both.
    """

    samples: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("samples", self.samples, least=2)

    def __call__(self, probe: Probe) -> dict[str, Any]:
        hessian, generator = self.operator(probe), self.generator(probe)
        estimates = trace_samples(hessian, generator, self.samples, self._deflated(hessian))
        with np.errstate(invalid="ignore"):
            error = estimates.std(ddof=1) / math.sqrt(len(estimates))
            return {"value": estimates.mean(), "standard_error": error}

    def _deflated(self, hessian: CurvatureOperator) -> int:
        fitting = total_bytes(hessian.device) // (4 * hessian.size * hessian.dtype.itemsize)
        return min(self.samples // 6, _MOST_DEFLATED, fitting) if self.samples >= _MANY else 0
