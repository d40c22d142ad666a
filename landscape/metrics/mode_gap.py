import math
from collections.abc import Generator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import torch

from landscape.probing import Probe, tensors_in


@dataclass
class ModeGap:
    """The batch's loss in train mode, in eval mode, and in eval mode with fresh statistics.

    For `recomputed_loss`, a copy's running statistics are replaced by those of the *next* step's
    batch, at this step's weights and with dropout off. The batch that is scored would close the
    gap by construction. The last step has no next one, and gets NaN, as does a net without running
    statistics.

    The other fields are `train_loss` and `eval_loss`. The first includes dropout and noise, so in
    a net with either, the gap between the two is not BN's alone.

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
        in_eval = probe.in_mode("eval", own_statistics=True)
        row = {"train_loss": probe.in_mode("train").loss_at({}), "eval_loss": in_eval.loss_at({})}
        following = yield row | {"recomputed_loss": row["eval_loss"].new_tensor(math.nan)}
        other = self._shifted(following)
        return row | {"recomputed_loss": _recomputed_loss(in_eval, other)}

    def _shifted(self, probe: Probe) -> Probe:
        if (self.gain, self.offset, self.noise) == (1, 0, 0):
            return probe
        generator = torch.Generator().manual_seed(probe.step)
        batches = list(probe.batches)
        for batch in batches:
            x = next((part for part in tensors_in(batch) if part.is_floating_point()), None)
            if x is None:
                raise ValueError("gain, offset and noise need floating-point inputs")
            draws = torch.randn(x.shape, generator=generator).to(x)
            x.detach().mul_(self.gain).add_(self.offset + self.noise * draws)
        return probe.on(*batches, weights=probe.weights)


def _recomputed_loss(probe: Probe, other: Probe) -> torch.Tensor:
    with probe.model():
        if probe.recompute_statistics(on=other):
            return torch.stack([loss.detach() for loss in probe.losses()]).sum()
    probe.warn("ModeGap found no normaliser with running statistics, so recomputed_loss is NaN")
    return probe.loss_at({}) * math.nan
