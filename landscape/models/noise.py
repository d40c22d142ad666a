"""The noise of Santurkar et al., which gives a normalised net severe covariate shift."""

import math
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from landscape.errors import InputError

_TO_OPEN_INTERVAL = 2.0**-31 * (1 - 2.0**-24)  # takes any int32 inside (−1, 1) in float32

# Every probe of a step replays that step's draw, so the latest one of each module is kept.
_latest_draws: WeakKeyDictionary["Noise", tuple[object, Tensor, Tensor]] = WeakKeyDictionary()


class Noise(nn.Module):
    """a → s·a + m, drawn afresh at every call, and off in eval mode.

    Per channel, μ ~ U(−shift, shift) and σ ~ U(1, scale). Per element, m ~ U(μ − spread,
    μ + spread) and s ~ N(σ, spread²). The draws follow from torch's global generator, and do not
    depend on the input's type or memory format.
    """

    adds_noise = True

    def __init__(self, shift: float = 0.5, scale: float = 1.25, spread: float = 0.1) -> None:
        super().__init__()
        if not (shift >= 0 and scale >= 1 and spread >= 0):
            raise InputError("noise needs shift ≥ 0, scale ≥ 1 and spread ≥ 0")
        self.shift, self.scale, self.spread = shift, scale, spread

    def forward(self, a: Tensor) -> Tensor:
        if not self.training:
            return a
        s, m = self._draw(a.movedim(1, -1).shape, a.device)
        return torch.addcmul(m.movedim(-1, 1).to(a.dtype), a, s.movedim(-1, 1).to(a.dtype))

    @torch.compiler.disable
    def _draw(self, shape: torch.Size, device: torch.device) -> tuple[Tensor, Tensor]:
        """s and m with the channels last, which is how the activations lie in memory."""
        unit = torch.rand(2, shape[-1], device=device, dtype=torch.float32)
        sigma, mu = 1 + (self.scale - 1) * unit[0], self.shift * (2 * unit[1] - 1)
        if device.type != "cpu":
            s = torch.empty(shape, device=device, dtype=torch.float32).normal_(0, self.spread)
            return s.add_(sigma), torch.empty_like(s).uniform_(-self.spread, self.spread).add_(mu)
        seed = int(torch.randint(2**62, ()))
        key = (seed, shape, self.shift, self.scale, self.spread)
        if self not in _latest_draws or _latest_draws[self][0] != key:
            _latest_draws[self] = (key, *_draw_on_cpu(seed, shape, sigma, mu, self.spread))
        return _latest_draws[self][1:]

    def extra_repr(self) -> str:
        return f"shift={self.shift}, scale={self.scale}, spread={self.spread}"


def _draw_on_cpu(
    seed: int, shape: torch.Size, sigma: Tensor, mu: Tensor, spread: float
) -> tuple[Tensor, Tensor]:
    """From SFC64's raw bits and the inverse error function: twice as fast as torch's generator."""
    bits = torch.from_numpy(np.random.SFC64(seed).random_raw(shape.numel()).view(np.int32))
    for_s, for_m = bits.view(torch.float32).copy_(bits).view(2, shape[0], -1)
    # Whole rows vectorise; broadcasting over a few channels does not.
    sigma, mu = (part.repeat(for_s.shape[1] // shape[-1]) for part in (sigma, mu))
    for_s.mul_(_TO_OPEN_INTERVAL).erfinv_()
    s = torch.add(sigma, for_s, alpha=spread * math.sqrt(2), out=for_s)
    m = torch.add(mu, for_m, alpha=spread * _TO_OPEN_INTERVAL, out=for_m)
    return s.view(shape), m.view(shape)
