from typing import Any

from landscape.metrics.ray import Ray
from landscape.probing import Probe
from landscape.results import labelled


class LossLandscape(Ray):
    """The loss along the step.

    `loss` = L(w − m·d) for each multiple m, and L(w) as `base_loss`.
    """

    def __call__(self, probe: Probe) -> dict[str, Any]:
        losses = [probe.loss_along(multiple, self.direction) for multiple in self.multiples]
        return {"loss": labelled(losses, multiple=self.multiples), "base_loss": probe.loss}
