from typing import Any

import torch

from landscape.metrics.ray import Ray
from landscape.probing import Probe
from landscape.probing.vectors import distance, norm
from landscape.results import labelled


class BetaSmoothness(Ray):
    """`ratio` = ‖∇L(w − m·d) − g‖₂ / ‖m·d‖₂, and `beta`, its largest value over the multiples.

    With ReLU the ratio grows as m → 0, so a β means nothing without its multiples.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 in self.multiples:
            raise ValueError("multiples cannot include 0: β divides by the distance moved")

    def __call__(self, probe: Probe) -> dict[str, Any]:
        changes = torch.stack([distance(point.grad, probe.grad) for point in self.points(probe)])
        lengths = changes.new_tensor(self.multiples).abs() * norm(probe.descent(self.direction))
        ratio = changes / lengths
        return {"ratio": labelled(ratio, multiple=self.multiples), "beta": ratio.max()}
