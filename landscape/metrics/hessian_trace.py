import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from landscape.metrics.curvature import RandomisedCurvature
from landscape.metrics.settings import check_count
from landscape.probing import Probe
from landscape.spectra.operator import inner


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
        vectors = (hessian.signs(generator) for _ in range(self.samples))
        estimates = np.array([inner(z, hessian @ z) for z in vectors])
        with np.errstate(invalid="ignore"):
            error = estimates.std(ddof=1) / math.sqrt(self.samples)
            return {"value": estimates.mean(), "standard_error": error}
