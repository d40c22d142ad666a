"""The factories that `conf/norm/` names. Each takes the channels and the axes after them."""

from torch import nn

from landscape.errors import InputError
from landscape.models.lp_norm import LpNorm


def batch_norm(channels: int, axes: int, momentum: float = 0.1, eps: float = 1e-5) -> nn.Module:
    _check(momentum, eps)
    return (nn.BatchNorm2d if axes == 2 else nn.BatchNorm1d)(channels, eps, momentum)


def lp_norm(
    channels: int, axes: int, p: float | str, momentum: float = 0.1, eps: float = 1e-5
) -> nn.Module:
    _check(momentum, eps)
    return LpNorm(channels, float(p), eps, momentum)


def _check(momentum: float, eps: float) -> None:
    if not (isinstance(momentum, int | float) and 0 <= momentum <= 1):
        raise InputError(f"norm.momentum must lie from 0 to 1, not {momentum!r}")
    if not (isinstance(eps, int | float) and eps > 0):
        raise InputError(f"norm.eps must be above 0, not {eps!r}")
