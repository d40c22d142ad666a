"""A probe without a training step."""

import weakref
from collections.abc import Sequence
from typing import Any

from torch import nn
from torch.optim import Optimizer

from landscape.errors import InputError
from landscape.probing.batches.training_data import Source, TrainingData
from landscape.probing.probe import Probe, ProbeContext
from landscape.probing.rehearsal import Rehearsal
from landscape.probing.replay.microbatches import LossFunction
from landscape.probing.replay.objective import Objective, Point
from landscape.probing.replay.tracked_model import TrackedModel


def probe_at(
    model: nn.Module,
    loss_fn: LossFunction,
    batches: Sequence[Any],
    optimizer: Optimizer | Sequence[Optimizer] | None = None,
    *,
    step: int = 0,
    data: Source | None = None,
) -> Probe:
    """A probe of the model as it is now. Unlike `measure`, this runs no pass and no check.

    Args:
        batches: They count equally, as the microbatches of a step do.
        optimizer: For learning rates, and for the update that it would make.
        step: The number from which metrics seed their random vectors.
        data: As for a `Tracker`.
    """
    objective = Objective.capture(TrackedModel.of(model, optimizer, loss_fn), batches)
    return probe_of(objective, ProbeContext(None if data is None else TrainingData(data)), step)


def probe_of(objective: Objective, context: ProbeContext, step: int) -> Probe:
    """The probe of an objective, whose update is the one that its optimisers would make."""
    live, optimizers = objective.replay.live, objective.tracked.optimizers
    rates = {n: lr for n, lr in objective.tracked.learning_rates().items() if live[n].requires_grad}
    if not rates:
        raise InputError(
            "no parameter has requires_grad=True, so there is nothing to measure; call "
            "model.requires_grad_()"
        )
    update = Rehearsal(objective, rates, lambda: Point(itself.loss, itself.grad))
    probe = Probe(step, objective, context, rates, update if optimizers else None)
    itself: Probe = weakref.proxy(probe)  # a cycle would keep the copies until Python collects it
    return probe
