import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from landscape.metrics.sharpness import EigenvalueMetric
from landscape.probing import Probe
from landscape.probing.normalised import normalised_parameters


@dataclass
class Rescaling(EigenvalueMetric):
    """Loss and sharpness as they are, and with the weights before each normaliser × `factor`.

    A normaliser undoes the factor, up to its ε, so the function stays and its sharpness does not.
    `rescaled_parameters` counts the tensors that were multiplied: 0 in a plain net.
    """

    factor: float = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.factor, Real) or not 0 < self.factor < math.inf:
            raise ValueError(f"factor must be a number above 0, not {self.factor!r}")

    def __call__(self, probe: Probe) -> dict[str, Any]:
        names = [name for name in normalised_parameters(probe.objective) if name in probe.params]
        rescaled = {name: self.factor * probe.params[name] for name in names}
        (before,) = self.search(probe, probe.hvp).ends(both=False)
        after = before
        if rescaled:
            (after,) = self.search(probe, probe.hvp_at(rescaled)).ends(both=False)
        return {
            "loss": probe.loss_at({}),
            "rescaled_loss": probe.loss_at(rescaled),
            "sharpness": before.value,
            "rescaled_sharpness": after.value,
            "rescaled_parameters": len(rescaled),
            "converged": self.all_converged([before, after]),
        }
