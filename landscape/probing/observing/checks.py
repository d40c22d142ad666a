"""What a loss must satisfy to be measured, in a `Tracker` and in `measure` alike.

To add a check, write a function of the probe, and list it in `run_checks`. It either raises an
`InputError`, or calls `notices.fail`, which withholds numbers until it calls `notices.clear`.
"""

import torch
from torch import Tensor

from landscape.errors import InputError
from landscape.probing.notices import Use, listed
from landscape.probing.placement.vectors import norm
from landscape.probing.probe import Probe
from landscape.probing.replay.objective import Objective, total

_OVERWRITTEN = "overwritten weights"


def run_checks(probe: Probe, trained_loss: Tensor | None = None) -> None:
    """Run every check. `trained_loss` is that of the real step, if it was seen."""
    _check_repeatable(probe, trained_loss)
    _check_overwritten_weights(probe)


def check_checkpoint(probe: Probe) -> None:
    """`run_checks`, and what only `measure` asks."""
    run_checks(probe)
    if not norm(probe.plain_pass.point.grad) and not _has_graph(probe):
        raise InputError(
            "the loss does not depend on the parameters: loss_fn must call the model that it is "
            "given, outside torch.no_grad(), and return its loss undetached"
        )


def _has_graph(probe: Probe) -> bool:
    with probe.model(), torch.enable_grad():
        return any(loss.requires_grad for loss in probe.losses())


def _is_same_loss(first: Tensor, second: Tensor) -> bool:
    """A GPU may add in another order each time."""
    rounding = (4 if first.is_cpu else 256) * torch.finfo(first.dtype).eps
    return bool(first.isclose(second.to(first), rtol=rounding, atol=0, equal_nan=True))


def _check_repeatable(probe: Probe, trained_loss: Tensor | None) -> None:
    if trained_loss is not None and _is_same_loss(trained_loss, probe.loss):
        return
    if not _is_same_loss(first := probe.loss, second := probe.objective.loss()):
        raise InputError(
            f"loss_fn gave {first:.9g} and then {second:.9g} for the same weights and batch. It "
            "keeps state that the tracker cannot see, such as a carried hidden state, a counter, "
            "an iterator or a random generator, and measuring would change the training. Pass "
            "what holds it as state=[...], or put it into the batch"
        )


def _check_overwritten_weights(probe: Probe) -> None:
    """A binary net sets its weights in its forward pass, and so undoes every probe's step."""
    objective, facts = probe.objective, probe.context.facts
    facts.notices.clear(_OVERWRITTEN)
    facts.watches_weights = bool(probe.base_pass.may_change_weights)
    if not probe.base_pass.may_change_weights:
        return
    moved = {name: value * 1.001 for name, value in probe.params.items()}
    after_moved = _changed_by_forward_pass(objective, moved)
    if not after_moved:
        return
    start = {name: objective.values[name] for name in after_moved}
    after_start = start | _changed_by_forward_pass(objective, start)
    if lost := [name for name, after in after_moved.items() if after.equal(after_start[name])]:
        facts.notices.fail(
            _OVERWRITTEN,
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
