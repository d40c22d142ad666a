"""When a tracker checks its probes, and what it says if the loop's gradient is not theirs."""

from landscape.probing.notices import Notices, Use, listed
from landscape.probing.observing.agreement import Disagreement, GradientComparison
from landscape.probing.observing.observer import StepObserver
from landscape.probing.probe import Probe
from landscape.probing.tensors.randomness import RandomState

GRADIENT = "gradient"
_EVERY = 16


class CheckSchedule:
    """When the checks are due, and what earlier ones have found.

    Checks that cost a pass run at measurements 0, 1, 2, 4, 8 and then every 16th, and at every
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
        is_scheduled = self._measurements in (1, 2, 4, 8) or self._measurements % _EVERY == 0
        self.are_due = self._notices.is_any_failing or is_scheduled
        if self.are_due:
            self._rounding = 0

    def comparison(self, probe: Probe, observer: StepObserver) -> GradientComparison | None:
        """None if the loop's gradient was not seen, or is meant to differ."""
        if not (self.check_loss and observer.sketches):
            return None
        return GradientComparison(observer, probe.objective, probe.plain_pass.point.grad)

    def disagreement(self, comparison: GradientComparison | None) -> Disagreement | None:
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
    if len(probe.objective.batches) > 1:
        reasons.insert(0, "the microbatches count unequally, and need weights=")
    return "function", (
        f"{difference}Likely reasons: {'; '.join(reasons)}. If the two are meant to differ, pass "
        "check_loss=False"
    )
