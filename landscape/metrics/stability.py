import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from landscape.metrics.sharpness import EigenvalueMetric
from landscape.probing import Probe, Vector


@dataclass
class Stability(EigenvalueMetric):
    """`ratio` = `largest` / `threshold`, which is 1 at the edge of stability.

    `largest` is the largest eigenvalue of P^−½ H P^−½. P is 1 for SGD. For Adam it is
    (1 − β₁ᵗ)(√v̂ + ε), with this step's gradient in v̂ (Cohen et al., arXiv 2207.14484). Weight
    decay that is added to the gradient is added to H. Above `threshold`, the optimiser would
    diverge on the loss's quadratic model, with P held fixed.

    v̂ is the optimiser's own, so it includes any clipping. Where parameter groups differ,
    `threshold` is the first's, and the others' P is scaled to it, so `ratio` allows for them all.
    """

    def __call__(self, probe: Probe) -> dict[str, Any]:
        rules = {name: _rule(probe, name) for name in self.params(probe)}
        in_order = (rules[name].threshold for name in probe.lrs if name in rules)
        threshold = next((each for each in in_order if each < math.inf), math.inf)
        decays = {name: rule.decay for name, rule in rules.items()}
        scales = {name: rules.pop(name).scale(threshold) for name in decays}
        if probe.skipped:
            scales = dict.fromkeys(scales, math.nan)
        times = self.hvp(probe)

        def preconditioned(vector: Vector) -> Vector:
            scaled = {name: scales[name] * part for name, part in vector.items()}
            product = times(scaled)
            return {n: scales[n] * product[n].add(scaled[n], alpha=decays[n]) for n in scaled}

        search = self.search(probe, preconditioned)
        (largest,) = search.ends(both=False)
        row = {
            "largest": largest.value,
            "threshold": threshold,
            "ratio": largest.value / threshold,
            "products": search.products,
        }
        return self.certified(probe, row, dict.fromkeys(("largest", "ratio"), largest.converged))


class _Rule(NamedTuple):
    threshold: float
    preconditioner: Tensor | float
    decay: float

    def scale(self, common_threshold: float) -> Tensor | float:
        """P^−½, for an eigenvalue that is to be compared with `common_threshold`."""
        factor = 1 if self.threshold == common_threshold else common_threshold / self.threshold
        return (factor / self.preconditioner) ** 0.5


def _rule(probe: Probe, name: str) -> _Rule:
    kind, settings, state = probe.optimizer_state(name)
    if kind not in (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW):
        raise ValueError(
            f"the threshold of {kind.__name__} is not known; Stability takes torch.optim's SGD, "
            "Adam and AdamW"
        )
    if settings["maximize"]:
        raise ValueError("Stability does not take maximize=True; minimise the negative loss")
    edge = 2 / probe.lrs[name] if probe.lrs[name] else math.inf
    decay = float(settings["weight_decay"])
    if kind is torch.optim.SGD:
        momentum = settings["momentum"]
        gain = 1 + 2 * momentum if settings["nesterov"] else 1 - settings["dampening"]
        return _Rule(edge * (1 + momentum) / gain if momentum else edge, 1.0, decay)
    beta1, beta2 = map(float, settings["betas"])
    if kind is torch.optim.AdamW or settings.get("decoupled_weight_decay"):
        edge, decay = edge - decay, 0.0
    threshold = edge * (1 + beta1) / (1 - beta1)
    if not state or not (steps := float(state["step"])):  # it has had no gradient, and stays put
        return _Rule(threshold, math.inf, decay)
    squares = state["max_exp_avg_sq" if settings["amsgrad"] else "exp_avg_sq"]
    root = (squares / (1 - beta2**steps)).sqrt()
    return _Rule(threshold, (1 - beta1**steps) * (root + settings["eps"]), decay)
