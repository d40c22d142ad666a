import math
from typing import Any

import numpy as np

from landscape.metrics.ray import GradientRay
from landscape.probing import Probe
from landscape.results import labelled


class BetaSmoothness(GradientRay):
    """How fast the gradient changes along the step.

    `ratio` = ‖∇L(w − m·d) − g‖₂ / ‖m·d‖₂, and `beta`, its largest value over the multiples.

    With ReLU the ratio grows as m → 0, so a β means nothing without its multiples.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 in self.multiples:
            raise ValueError("multiples cannot include 0: β divides by the distance moved")

    def __call__(self, probe: Probe) -> dict[str, Any]:
        changes = self.changes(probe)
        ratio = np.array([at.difference / (at.distance or math.nan) for at in changes])
        return {"ratio": labelled(ratio, multiple=self.multiples), "beta": ratio.max()}
