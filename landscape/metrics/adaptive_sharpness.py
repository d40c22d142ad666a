import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from numbers import Real
from typing import Any

import numpy as np
import torch

from landscape.metrics.settings import check_count, layer_names
from landscape.probing import Probe, Vector
from landscape.probing.placement.vectors import checked_vector, distance
from landscape.probing.replay.objective import Objective
from landscape.results.withholding import WITHHELD, withhold_in

_ROUNDINGS = 100  # of the loss; a smaller rise is not good to a hundredth


@dataclass
class AdaptiveSharpness:
    """How far the loss rises when each weight moves in proportion to its size (arXiv 2302.07011).

    `worst` is the largest rise with each weight w moved by at most `radius`·|w|. It is found by
    projected ascent, and so is a lower bound. `average` is the mean rise under Gaussian noise with
    that standard deviation, and has a `standard_error`. For a small radius ρ they are ρ·‖g ⊙ w‖₁
    and ρ²/2 · Σ Hᵢᵢwᵢ². Neither changes when the weights before a normaliser are scaled.

    Args:
        iterations: The gradients that the ascent takes. It starts anew wherever it comes to rest.
        samples: Draws of the noise. Each is added and subtracted, which cancels the slope.
        layers: Only their parameters move.
        seed: The draws follow from it and the step.
    """

    radius: float = 0.01
    iterations: int = 20
    samples: int = 16
    layers: Sequence[str] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.radius, Real) or not 0 < self.radius < math.inf:
            raise ValueError(f"radius must be a number above 0, not {self.radius!r}")
        check_count("iterations", self.iterations)
        check_count("samples", self.samples, least=2)
        check_count("seed", self.seed, least=0)
        self.layers = layer_names(self.layers)

    def __call__(self, probe: Probe) -> dict[str, Any]:
        weights, loss = probe.params_in(self.layers), probe.loss_at(probe.params)
        row = self._rises(probe, probe.objective, weights, float(loss))
        if any(_lost_in_rounding(row, loss).values()) and (wide := probe.plain_pass.in_float64):
            weights, loss = {name: w.double() for name, w in weights.items()}, wide.point.loss
            row = self._rises(probe, wide.objective, weights, float(loss))
        if any((lost := _lost_in_rounding(row, loss)).values()):
            probe.warn(f"AdaptiveSharpness is lost in rounding; take a larger radius. {WITHHELD}")
        return withhold_in(row, lost)

    @np.errstate(invalid="ignore")
    def _rises(self, probe: Probe, loss: Objective, w: Vector, at_w: float) -> dict[str, float]:
        seed = np.random.default_rng([self.seed, probe.step]).integers(2**63)
        generator = torch.Generator().manual_seed(int(seed))
        reach = {name: part.abs().mul_(self.radius) for name, part in w.items()}

        def noise() -> Vector:
            draw = partial(torch.randn, generator=generator, dtype=torch.float32, device="cpu")
            return checked_vector({name: draw(part.shape) for name, part in w.items()}, w)

        def moved(place: Vector, sign: int = 1) -> Vector:
            return {n: torch.addcmul(w[n], reach[n], z, value=sign) for n, z in place.items()}

        def rise(z: Vector) -> float:
            return sum(float(loss.loss(moved(z, sign))) - at_w for sign in (1, -1)) / 2

        rises = np.array([rise(noise()) for _ in range(self.samples)])
        # The first ascent starts along the gradient, where there is one, and others at random.
        start = {n: torch.where(probe.grad[n] == 0, z, probe.grad[n]) for n, z in noise().items()}
        starts = chain([start], iter(noise, None))
        climbs = chain.from_iterable(self._ascent(loss, moved, each, at_w) for each in starts)
        worst = np.max([at_w, *islice(climbs, self.iterations)]) - at_w
        error = rises.std(ddof=1) / math.sqrt(self.samples)
        return {"worst": worst, "average": rises.mean(), "standard_error": error}

    def _ascent(
        self, loss: Objective, moved: Callable[[Vector], Vector], start: Vector, at_w: float
    ) -> Iterator[float]:
        """The losses along the gradient's signs in the box [−1, 1]. A step that fails is halved."""
        place = uphill = {n: z.sign() for n, z in start.items()}
        best, highest, length = {n: torch.zeros_like(z) for n, z in start.items()}, at_w, 2.0
        while True:
            point = loss.evaluate(moved(place), list(start))
            yield (found := float(point.loss))
            if found > highest:
                highest, best, uphill = found, place, {n: g.sign() for n, g in point.grad.items()}
            else:
                length /= 2
            place = {n: z.add(uphill[n], alpha=length).clamp_(-1, 1) for n, z in best.items()}
            if not distance(place, best) > 0:
                return


def _lost_in_rounding(row: dict[str, float], loss: torch.Tensor) -> dict[str, bool]:
    least = _ROUNDINGS * torch.finfo(loss.dtype).eps * abs(float(loss))
    is_exact = loss.dtype == torch.float64  # nothing finer can be had, so 0 means 0
    return {field: not is_exact and abs(row[field]) < least for field in ("worst", "average")}
