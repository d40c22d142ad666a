from dataclasses import dataclass
from typing import Any

from landscape.metrics.curvature import Curvature
from landscape.probing import Probe
from landscape.probing.placement.vectors import dot, norm


@dataclass
class BatchSharpness(Curvature):
    """The curvature along the batch's gradient: `value` = gᵀHg / gᵀg, or NaN where g is zero."""

    def __call__(self, probe: Probe) -> dict[str, Any]:
        grad = {name: probe.grad[name] for name in probe.params_in(self.layers)}
        length = norm(grad)
        unit = {name: part / length for name, part in grad.items()}  # Hg itself can overflow
        return {"value": dot(unit, self.operator(probe) @ unit)}
