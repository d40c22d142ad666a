import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from landscape.metrics.eigenvectors import EigenvectorMetric
from landscape.metrics.loss_surface import LossSurface
from landscape.probing import Probe
from landscape.results import labelled


@dataclass
class EigenSurface(EigenvectorMetric):
    """The loss along the Hessian's top eigenvectors.

    L(w + x·s·u), or L(w + x·s·u + y·s·v), along the top unit eigenvectors u and v.

    x and y run from −1 to 1, and the distance s is stored as `extent`. By default it is
    √(2·|L| / λ₁), at which the quadratic model along u has doubled the loss. `recompute` is as
    for `LossSurface`; the eigenvectors are those at w, with the running statistics held fixed.
    """

    dimensions: int = 2
    points: int = 21
    extent: float | None = None
    recompute: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        LossSurface(self.dimensions, self.points, 1 if self.extent is None else self.extent)

    def __call__(self, probe: Probe) -> dict[str, Any]:
        grid = LossSurface(self.dimensions, self.points, recompute=self.recompute)
        vectors, row, converged = self.eigenpairs(probe, self.dimensions)
        largest = abs(row["eigenvalue"].values[0])
        extent = self.extent or math.sqrt(2 * abs(float(probe.loss)) / (largest or math.nan))
        places = (extent * np.array(grid.places())).tolist()
        losses = torch.stack(
            [grid.loss_at(probe, probe.displaced(vectors, place)) for place in places]
        )
        losses = losses.view([self.points] * self.dimensions)
        axes = dict.fromkeys(grid.axes, grid.ticks)
        row = {"loss": labelled(losses, **axes), "extent": extent, **row}
        trusted: dict[str, Any] = {"loss": converged.all(), "eigenvalue": converged}
        if self.extent is None:
            trusted["extent"] = converged[0]
        return self.certified(probe, row, trusted)
