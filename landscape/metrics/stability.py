import math
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from landscape.metrics.sharpness import EigenvalueMetric
from landscape.probing import Probe
from landscape.probing.stability_rules import StabilityLimit, check_optimizer, stability_limit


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

    needs_optimizer: ClassVar[bool] = True

    def precheck(self, probe: Probe) -> None:
        """Raise if an optimiser has no known threshold, or lacks its moments."""
        measured = {id(probe.objective.replay.live[name]) for name in probe.params_in(self.layers)}
        for optimizer in probe.objective.tracked.optimizers:
            if any(id(p) in measured for group in optimizer.param_groups for p in group["params"]):
                check_optimizer(optimizer)

    def __call__(self, probe: Probe) -> dict[str, Any]:
        limits = {
            name: stability_limit(probe.optimizer_state(name), probe.lrs[name])
            for name in probe.params_in(self.layers)
        }
        in_order = (limits[name].threshold for name in probe.lrs if name in limits)
        threshold = next((each for each in in_order if each < math.inf), math.inf)
        decays = {name: limit.decay for name, limit in limits.items()}
        scales = {name: _scale(limits.pop(name), threshold) for name in decays}
        if probe.skipped:
            scales = dict.fromkeys(scales, math.nan)
        search = self.search(probe, self.operator(probe).shifted(decays).scaled(scales))
        (largest,) = search.ends(both=False)
        row = {
            "largest": largest.value,
            "threshold": threshold,
            "ratio": largest.value / threshold,
            "products": search.products,
        }
        return self.certified(probe, row, dict.fromkeys(("largest", "ratio"), largest.converged))


def _scale(limit: StabilityLimit, common_threshold: float) -> Tensor | float:
    """P^−½, for an eigenvalue that is to be compared with `common_threshold`."""
    factor = 1 if limit.threshold == common_threshold else common_threshold / limit.threshold
    return (factor / limit.preconditioner) ** 0.5
