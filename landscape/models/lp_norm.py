"""ℓp normalisation, the control that Santurkar et al. set beside batch normalisation."""

import math

import torch
from torch import Tensor, nn

from landscape.errors import InputError


class LpNorm(nn.Module):
    """y = γ (x − mean x) / (size + ε) + β per channel, over the batch and positions.

    The size is (mean |x|^p)^(1/p) of the uncentred x, and the largest |x| for p = ∞. Running
    averages of the mean and the size stand in for them in eval mode.
    """

    running_mean: Tensor
    running_size: Tensor

    def __init__(self, channels: int, p: float, eps: float = 1e-5, momentum: float = 0.1) -> None:
        super().__init__()
        if p not in (1, 2, math.inf):
            raise InputError(f"norm.p must be 1, 2 or inf, not {p}")
        self.p, self.eps, self.momentum = p, eps, momentum
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_size", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        x = x.movedim(1, -1)
        if self.training:
            samples = x.reshape(-1, x.shape[-1])
            if len(samples) == 1:
                raise InputError("ℓp normalisation takes a batch of one value to 0; use 2 or more")
            mean, size = samples.mean(0), self._size(samples)
            self.running_mean.lerp_(mean.detach(), self.momentum)
            self.running_size.lerp_(size.detach(), self.momentum)
        else:
            mean, size = self.running_mean, self.running_size
        scale = self.weight / (size + self.eps)
        return torch.addcmul(self.bias - mean * scale, x, scale).movedim(-1, 1)

    def _size(self, samples: Tensor) -> Tensor:
        if self.p == 1:
            return samples.abs().mean(0)
        if self.p == 2:
            # The floor keeps the gradient finite for a channel of zeros.
            return samples.square().mean(0).clamp_min(torch.finfo(samples.dtype).tiny).sqrt()
        return samples.abs().amax(0)

    def extra_repr(self) -> str:
        return f"{len(self.weight)}, p={self.p}, eps={self.eps}, momentum={self.momentum}"
