from dataclasses import InitVar, dataclass
from typing import Any

import numpy as np

from landscape.metrics.other_weights import Checkpoint, loss_of, own_state, read_state
from landscape.metrics.settings import check_count
from landscape.probing import Probe
from landscape.results import labelled


@dataclass
class Interpolation:
    """`loss` at (1 − α)·w + α·w′, for α from 0 to 1 and the weights w′ of the `other` checkpoint.

    `barrier` is the most by which it exceeds the straight line between the two ends' losses.
    Running statistics are recomputed at every point, ends included, on the batches measured.
    With `recompute=False` they are interpolated like the weights. `recomputed` says which.
    """

    other: InitVar[Checkpoint]
    points: int = 21
    recompute: bool = True

    def __post_init__(self, other: Checkpoint) -> None:
        check_count("points", self.points, least=3)
        self._other = other

    def precheck(self, probe: Probe) -> None:
        """Raise if the other checkpoint does not fit the model."""
        read_state(self._other, probe, own_state(probe))

    def __call__(self, probe: Probe) -> dict[str, Any]:
        start = own_state(probe)
        end = read_state(self._other, probe, start)
        alphas = np.linspace(0, 1, self.points)
        found = []
        for alpha in alphas.tolist():
            state = {name: w.lerp(end[name].to(w), alpha) for name, w in start.items()}
            found.append(loss_of(probe, state, self.recompute))
        losses = np.array([loss for loss, _ in found])
        with np.errstate(invalid="ignore"):
            barrier = (losses - np.linspace(losses[0], losses[-1], self.points)).max()
        recomputed = found[0][1]
        return {
            "loss": labelled(losses, alpha=alphas),
            "barrier": barrier,
            "recomputed": recomputed,
        }
