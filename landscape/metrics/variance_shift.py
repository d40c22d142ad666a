import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from landscape.probing import Probe, tensors_in
from landscape.results import labelled
from landscape.torch_internals import BatchNormBase


@dataclass
class VarianceShift:
    """The variance that each BN is fed, over its running variance (Li et al., 2019).

    Both are averaged over channels, and the first is unbiased, as the second is. `train_ratio` is
    with the model in train mode and `eval_ratio` in eval mode. `shift` is the largest factor, up
    or down, by which an `eval_ratio` differs from 1. Without BN there is only a `shift`, of NaN.
    """

    def __call__(self, probe: Probe) -> dict[str, Any]:
        norms = {name or "model": m for name, m in probe.modules.items() if _is_batch_norm(m)}
        if not norms:
            probe.warn("VarianceShift found no BN with a running variance, so its shift is NaN")
            return {"shift": math.nan}
        trained, tested = (
            _ratios(probe.in_mode(mode, own_statistics=True), norms) for mode in ("train", "eval")
        )
        factors = [torch.maximum(ratio, 1 / ratio) for ratio in tested.values()]
        return {
            "train_ratio": labelled([trained.get(n, math.nan) for n in norms], layer=list(norms)),
            "eval_ratio": labelled([tested.get(n, math.nan) for n in norms], layer=list(norms)),
            "shift": torch.stack(factors).max() if factors else math.nan,
        }


def _is_batch_norm(module: nn.Module) -> bool:
    return isinstance(module, BatchNormBase) and module.running_var is not None


def _ratios(probe: Probe, norms: Mapping[str, nn.Module]) -> dict[str, Tensor]:
    """For the normalisers that are called; averaged over calls, as their running variance is."""
    variances: dict[str, list[Tensor]] = {}
    running: dict[str, Tensor] = {}

    def note(name: str, module: nn.Module, inputs: Any) -> None:
        running.setdefault(name, module.get_buffer("running_var").double().mean())
        channels = next(tensors_in(inputs)).detach().double().transpose(0, 1).flatten(1)
        variances.setdefault(name, []).append(channels.var(1).mean())

    probe.forward(before=note, modules=norms)
    return {name: torch.stack(seen).mean() / running[name] for name, seen in variances.items()}
