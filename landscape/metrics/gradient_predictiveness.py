from typing import Any

from landscape.metrics.ray import GradientRay
from landscape.probing import Probe
from landscape.results import labelled


class GradientPredictiveness(GradientRay):
    """How much the gradient changes along the step.

    `difference` = ‖∇L(w − m·d) − g‖₂ over all parameters, and the `cosine` of the two.
    """

    def __call__(self, probe: Probe) -> dict[str, Any]:
        changes = self.changes(probe)
        return {
            "difference": labelled([at.difference for at in changes], multiple=self.multiples),
            "cosine": labelled([at.cosine for at in changes], multiple=self.multiples),
        }
