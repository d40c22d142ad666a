import math
import zlib
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from landscape.metrics.filters import filter_norms, kind_of, owner_of
from landscape.metrics.settings import check_count
from landscape.probing import Probe, Vector
from landscape.results import labelled


@dataclass
class LossSurface:
    """The loss along random directions.

    L(w + x·u), or L(w + x·u + y·v), for x and y from −`extent` to `extent` (Li et al., 2018).

    u and v are Gaussian, with each filter scaled to the norm of the same filter of w. `biases`
    and `gains` (γ) are `fixed`, or `moved` with each number as its own filter. A parameter's draw
    follows from `seed` and its name, so all steps, and nets with and without BN, share it.
    A number that is 0 stays 0 even if it is `moved`. The result is the field `loss` (x, y).

    Running statistics fit only the weights that they were gathered with. So outside train mode
    they are recomputed at every point, on the batches measured, unless `recompute=False`.
    """

    dimensions: int = 2
    points: int = 21
    extent: float = 1.0
    biases: str = "fixed"
    gains: str = "fixed"
    seed: int = 0
    recompute: bool = True

    def __post_init__(self) -> None:
        if self.dimensions not in (1, 2):
            raise ValueError(f"dimensions must be 1 or 2, not {self.dimensions!r}")
        check_count("points", self.points, least=2)
        check_count("seed", self.seed, least=0)
        if not isinstance(self.extent, Real) or not 0 < self.extent < math.inf:
            raise ValueError(f"extent must be a number above 0, not {self.extent!r}")
        self.extent = float(self.extent)
        for name, choice in (("biases", self.biases), ("gains", self.gains)):
            if choice not in ("fixed", "moved"):
                raise ValueError(f"{name} must be fixed or moved, not {choice!r}")

    def __call__(self, probe: Probe) -> dict[str, Any]:
        directions = self.directions(probe)
        losses = [self.loss_at(probe, probe.displaced(directions, at)) for at in self.places()]
        grid = torch.stack(losses).view([self.points] * self.dimensions)
        return {"loss": labelled(grid, **dict.fromkeys(self.axes, self.ticks))}

    def recomputes(self, probe: Probe) -> bool:
        return self.recompute and probe.mode != "train" and bool(probe.with_running_statistics)

    def loss_at(self, probe: Probe, params: Vector) -> Tensor:
        if not self.recomputes(probe):
            return probe.loss_at(params)
        probe.note(statistics="recomputed")
        with probe.model(params):
            probe.recompute_statistics()
            return torch.stack([loss.detach() for loss in probe.losses()]).sum()

    @property
    def axes(self) -> tuple[str, ...]:
        return ("x", "y")[: self.dimensions]

    @property
    def ticks(self) -> list[float]:
        """Symmetric to the bit, and exactly 0 in the middle of an odd number."""
        last = self.points - 1
        return [self.extent * (2 * index - last) / last for index in range(self.points)]

    def places(self) -> list[tuple[float, ...]]:
        """Each (x,) or (x, y), with the last varying fastest."""
        return list(product(self.ticks, repeat=self.dimensions))

    def directions(self, probe: Probe) -> list[Vector]:
        choices = {"weight": "moved", "bias": self.biases, "gain": self.gains}
        names = [name for name in probe.params if choices[kind_of(probe, name)] == "moved"]
        if not names:
            raise ValueError("the model has no trained weight to move; try gains=moved")
        return [{n: self._draw(probe, n, axis) for n in names} for axis in range(self.dimensions)]

    def _draw(self, probe: Probe, name: str, axis: int) -> Tensor:
        value, owner = probe.params[name], owner_of(probe, name)
        generator = np.random.default_rng([self.seed, axis, zlib.crc32(name.encode())])
        draw = torch.tensor(generator.standard_normal(value.shape)).to(value.device, value.dtype)
        if kind_of(probe, name) != "weight":
            return value.copysign(draw)
        return draw * (filter_norms(value, owner) / filter_norms(draw, owner))
