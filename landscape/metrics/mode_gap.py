import math
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from numbers import Real
from typing import Any

import torch
from torch import nn

from landscape.probing import Probe
from landscape.probing.frozen import copy_of
from landscape.probing.layers import tensors_in


@dataclass
class ModeGap:
    """The batch's loss in train mode, in eval mode, and in eval mode with fresh statistics.

    For `recomputed_loss`, a copy's running statistics are replaced by those of the *next* step's
    batch, at this step's weights and with dropout off. The batch that is scored would close the
    gap by construction. The last step has no next one, and gets NaN.

    To imitate a shift in the data, the first floating-point tensor x of both batches becomes
    `gain` · x + `offset` + `noise` · N(0, 1).
    """

    gain: float = 1
    offset: float = 0
    noise: float = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise ValueError(f"{name} must be a number, not {value!r}")

    def __call__(self, probe: Probe) -> Generator[dict[str, Any], Probe, dict[str, Any]]:
        probe = self._shifted(probe)
        row = {f"{mode}_loss": probe.in_mode(mode).loss_at({}) for mode in ("train", "eval")}
        following = yield row | {"recomputed_loss": row["eval_loss"].new_tensor(math.nan)}
        others = self._shifted(following).batches
        return row | {"recomputed_loss": _recomputed_loss(probe.in_mode("eval"), others)}

    def _shifted(self, probe: Probe) -> Probe:
        if (self.gain, self.offset, self.noise) == (1, 0, 0):
            return probe
        generator = torch.Generator().manual_seed(probe.step)
        batches = [copy_of(batch) for batch in probe.batches]
        for batch in batches:
            x = next((part for part in tensors_in(batch) if part.is_floating_point()), None)
            if x is None:
                raise ValueError("gain, offset and noise need floating-point inputs")
            draws = torch.randn(x.shape, generator=generator).to(x)
            x.detach().mul_(self.gain).add_(self.offset + self.noise * draws)
        return probe.on(*batches)


def _recomputed_loss(probe: Probe, others: Sequence[Any]) -> torch.Tensor:
    with probe.model() as model, torch.no_grad():
        normalisers = list(filter(_keeps_averages, model.modules()))
        with ExitStack() as hooks:
            for module in normalisers:
                module.training = True
                hooks.enter_context(_averaging_afresh(module))
            list(probe.objective.on(others).losses())
        for module in normalisers:
            module.training = False
        return torch.stack(list(probe.objective.losses())).sum()


def _keeps_averages(module: nn.Module) -> bool:
    return hasattr(module, "momentum") and getattr(module, "running_mean", None) is not None


def _averaging_afresh(module: nn.Module) -> Any:
    """A momentum of 1/k at the k-th call forgets the past, and weighs all calls alike."""
    calls = count(1)
    return module.register_forward_pre_hook(lambda m, _: setattr(m, "momentum", 1 / next(calls)))
