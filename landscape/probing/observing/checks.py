"""Check that what is measured is what the loop trains."""

import torch
from torch import Tensor

from landscape.errors import InputError
from landscape.probing.notices import Notices, Use, listed
from landscape.probing.observing.agreement import Comparison, Disagreement
from landscape.probing.observing.observer import Observer
from landscape.probing.probe import Probe
from landscape.probing.replay.objective import Objective, total
from landscape.probing.tensors.randomness import RandomState

GRADIENT, OVERWRITTEN = "gradient", "overwritten weights"
_EVERY = 16


class Checks:
    """Checks that cost a pass run at measurements 0, 1, 2, 4, 8 and then every 16th, and at every
    measurement while one of them is failing.
    """

    def __init__(self, notices: Notices, check_loss: bool = True) -> None:
        self._notices, self.check_loss = notices, check_loss
        self._measurements = -1
        self._rounding = 0.0
        self.are_due = True
        self.has_seen_mismatch = False
        self.modes = "backward"
        """Which modes have given the loop's gradient: see `StepWatch._candidate`."""
        self.under_autocast = False
        """Whether the loop's dropout masks have been those of an autocast around loss_fn."""

    def start_measurement(self) -> None:
        self._measurements += 1
        is_failing = any(map(self._notices.is_failing, (GRADIENT, OVERWRITTEN)))
        is_scheduled = self._measurements in (1, 2, 4, 8) or self._measurements % _EVERY == 0
        self.are_due = is_failing or is_scheduled
        if self.are_due:
            self._rounding = 0

    @property
    def is_first(self) -> bool:
        return self._measurements == 0

    def comparison(self, probe: Probe, observer: Observer) -> Comparison | None:
        """None if the loop's gradient was not seen, or is meant to differ."""
        if not (self.check_loss and observer.sketches):
            return None
        return Comparison(observer, probe.objective, probe.base_pass.point.grad)

    def disagreement(self, comparison: Comparison | None) -> Disagreement | None:
        if comparison is None:
            return None
        found = comparison.disagreement(self._rounding)
        if found and found.scale == 1:
            self._rounding = comparison.effect_of_rounding()
            found = comparison.disagreement(self._rounding)
        return found

    def report(self, probe: Probe, found: Disagreement, after_step: RandomState) -> None:
        self.has_seen_mismatch = True
        cause, explanation = _explained(probe, found, after_step)
        text = f"at step {probe.step}, the loop's gradient {explanation}"
        use = Use.LOSS if cause == "scale" else Use.FORWARD_PASS
        self._notices.fail(GRADIENT, use, text, cause)


def _explained(probe: Probe, found: Disagreement, after_step: RandomState) -> tuple[str, str]:
    if found.scale != 1:
        return "scale", (
            f"is {found.scale:.4g} times that of loss_fn, so losses, gradients and lr · g are "
            "measured on another scale than the loop trains. Put the factor into loss_fn. With "
            "gradient accumulation, pass all microbatches to one tracker.step, and their factors "
            "as weights="
        )
    difference = (
        f"differs by {100 * found.error:.3g}% from that of loss_fn, most in "
        f"{listed(found.parameters)}, so the function measured is not the one trained. "
    )
    if not probe.drew_like(after_step):
        return "draws", difference + (
            "The step drew other random numbers than loss_fn does, so the probes, which all share "
            "one draw, do not have its dropout or noise. Draw anything else, such as "
            "augmentation, outside tracker.step; under torch.compile, set "
            "torch._inductor.config.fallback_random = True"
        )
    reasons = [
        "the loop's loss has a term, or a batch, that loss_fn is not given",
        "something that the loss reads changes inside the block, such as another network's weights",
        "loss_fn keeps state that is not declared in state=",
    ]
    if len(probe.objective.microbatches) > 1:
        reasons.insert(0, "the microbatches count unequally, and need weights=")
    return "function", (
        f"{difference}Likely reasons: {'; '.join(reasons)}. If the two are meant to differ, pass "
        "check_loss=False"
    )


def is_same_loss(first: Tensor, second: Tensor) -> bool:
    """A GPU may add in another order each time."""
    rounding = (4 if first.is_cpu else 256) * torch.finfo(first.dtype).eps
    return bool(first.isclose(second.to(first), rtol=rounding, atol=0, equal_nan=True))


def refuse_unless_repeatable(first: Tensor, second: Tensor) -> None:
    if not is_same_loss(first, second):
        raise InputError(
            f"loss_fn gave {first:.9g} and then {second:.9g} for the same weights and batch. It "
            "keeps state that the tracker cannot see, such as a carried hidden state, a counter, "
            "an iterator or a random generator, and measuring would change the training. Pass "
            "what holds it as state=[...], or put it into the batch"
        )


def check_overwritten_weights(objective: Objective, trained: list[str]) -> None:
    """A binary net sets its weights in its forward pass, and so undoes every probe's step."""
    objective.tracked.notices.clear(OVERWRITTEN)
    moved = {name: objective.values[name] * 1.001 for name in trained}
    after_moved = _changed_by_forward_pass(objective, moved)
    if not after_moved:
        return
    start = {name: objective.values[name] for name in after_moved}
    after_start = start | _changed_by_forward_pass(objective, start)
    if lost := [name for name, after in after_moved.items() if after.equal(after_start[name])]:
        objective.tracked.notices.fail(
            OVERWRITTEN,
            Use.OTHER_WEIGHTS,
            f"the forward pass overwrites {listed(lost)}, so probes cannot move them, and the "
            "loss looks flat along them. Keep the real weights in the parameter, and compute "
            "what the layer uses from it",
        )


def _changed_by_forward_pass(objective: Objective, at: dict[str, Tensor]) -> dict[str, Tensor]:
    with objective.model_at(at), torch.enable_grad():
        total(loss.detach() for loss in objective.losses())
        after = objective.tracked.named_parameters()
    return {
        name: after[name].detach()
        for name, given in at.items()
        if not after[name].equal(given) and given.isfinite().all()
    }
