import math
from dataclasses import dataclass
from typing import Any, ClassVar

from landscape.metrics.curvature import Curvature
from landscape.probing import Probe
from landscape.probing.placement.vectors import dot, norm


@dataclass
class UpdateSharpness(Curvature):
    """The curvature along the optimiser's real update Δ. It serves any optimiser, such as Muon.

        `value` = ΔᵀHΔ / ΔᵀΔ      `ratio` = ΔᵀHΔ / (−2·gᵀΔ)

    On a quadratic, the step lowers the loss if `ratio` is below 1, and leaves it unchanged at 1.
    `ratio` is NaN if Δ points uphill, as it can with momentum, and both are without an update.
    """

    needs_optimizer: ClassVar[bool] = True

    def __call__(self, probe: Probe) -> dict[str, Any]:
        update = {name: probe.update[name] for name in probe.params_in(self.layers)}
        if not 0 < (length := float(norm(update))) < math.inf:
            return {"value": math.nan, "ratio": math.nan}
        unit = {name: part / length for name, part in update.items()}
        fall = -float(dot(unit, probe.grad))
        value = float(dot(unit, self.operator(probe) @ unit))
        return {"value": value, "ratio": value * length / (2 * fall) if fall > 0 else math.nan}
