import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch

from landscape.memory import total_bytes
from landscape.metrics.curvature import LayerwiseCurvature
from landscape.metrics.exact_trace import exact_traces
from landscape.metrics.per_layer import layer_parameters, stacked
from landscape.metrics.settings import check_count
from landscape.probing import Probe
from landscape.probing.placement.vectors import dot, unflatten
from landscape.spectra.operator import times
from landscape.spectra.trace import trace_samples

_MANY, _MOST_DEFLATED = 100, 60


@dataclass
class HessianTrace(LayerwiseCurvature):
    """The Hessian's trace: its `value`, and that value's `standard_error`.

    In a piecewise linear net, such as a ReLU classifier in eval mode, it is exact if there are at
    most `samples` classes, and nearly so with more. Otherwise it is the mean of zᵀHz over vectors z
    of random signs (Hutchinson).

    Args:
        samples: The number of products. It is fixed, because stopping once the error looks small
            biases both fields. From 100 on, up to 60 of them take the largest eigenvalues out of
            the variance, and each of those keeps a copy of the weights.
    """

    reads_gradient: ClassVar[bool] = False
    samples: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("samples", self.samples, least=2)

    @np.errstate(invalid="ignore")
    def __call__(self, probe: Probe) -> dict[str, Any]:
        block, by_parameter = probe.params_in(self.layers), self._exact(probe)
        if not self.per_layer:
            whole = sum(by_parameter[n] for n in block) if by_parameter else self._sampled(probe)
            return _row(np.asarray(whole))
        parts, groups = by_parameter or self._split(probe), layer_parameters(probe, self.layers)
        return stacked({k: _row(np.sum([parts[n] for n in own], 0)) for k, own in groups.items()})

    def _exact(self, probe: Probe) -> dict[str, np.ndarray] | None:
        if self.method == "finite_difference" or self.output or self.matrix == "empirical_fisher":
            return None
        if traces := exact_traces(probe, self.samples, self.generator(probe)):
            probe.note(method="exact", estimator="per-example gradients")
        return traces

    def _sampled(self, probe: Probe) -> np.ndarray:
        hessian, deflated = self.operator(probe), 0
        if self.samples >= _MANY:
            fitting = total_bytes(hessian.device) // (4 * hessian.size * hessian.dtype.itemsize)
            deflated = min(self.samples // 6, _MOST_DEFLATED, fitting)
        return trace_samples(hessian, self.generator(probe), self.samples, deflated)

    def _split(self, probe: Probe) -> dict[str, np.ndarray]:
        """Each parameter's part of zᵀHz. The terms between two parameters have the mean 0."""
        hessian, generator = self.operator(probe), self.generator(probe)

        def sample() -> torch.Tensor:
            signs = hessian.signs(generator)
            z, product = (unflatten(v, hessian.params) for v in (signs, times(hessian, signs)))
            return torch.stack([dot({name: z[name]}, product) for name in z])

        samples = torch.stack([sample() for _ in range(self.samples)], 1).cpu().numpy()
        return dict(zip(hessian.params, samples, strict=True))


def _row(samples: np.ndarray) -> dict[str, Any]:
    error = (samples - samples[0]).std(ddof=1) / math.sqrt(len(samples))
    return {"value": samples.mean(), "standard_error": error}
