from typing import Any

from landscape.metrics.ray import Ray
from landscape.probing import Probe
from landscape.probing.vectors import cosine, distance
from landscape.results import labelled


class GradientPredictiveness(Ray):
    """‖∇L(w − m·d) − g‖₂ over all parameters, and the cosine of the two gradients."""

    def __call__(self, probe: Probe) -> dict[str, Any]:
        grads = [point.grad for point in self.points(probe)]
        differences = [distance(grad, probe.grad) for grad in grads]
        cosines = [cosine(grad, probe.grad) for grad in grads]
        return {
            "difference": labelled(differences, multiple=self.multiples),
            "cosine": labelled(cosines, multiple=self.multiples),
        }
