"""Measure a model as it is, on a whole data set, with no loop and no file."""

import math
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from landscape.errors import InputError
from landscape.probing.batches.global_batch import on_all
from landscape.probing.batches.held_batches import examples_in, hold_still
from landscape.probing.metric import Measure, Metric
from landscape.probing.observing import checks
from landscape.probing.placement.choice import Parallelism
from landscape.probing.placement.vectors import norm
from landscape.probing.probe import Probe
from landscape.probing.recording.progress import Progress
from landscape.probing.recording.recorder import Recorder
from landscape.probing.rehearsal import Rehearsal
from landscape.probing.replay.loss_variables import leftovers_kept
from landscape.probing.replay.objective import Objective
from landscape.probing.replay.tracked_model import LossFunction, TrackedModel
from landscape.results.measurements import Measurement, Measurements
from landscape.results.rows import check_name
from landscape.results.table import Table


@torch.inference_mode(False)
def measure(
    model: nn.Module,
    loss_fn: LossFunction,
    batches: Iterable[Any],
    metrics: Mapping[str, Metric | Measure],
    optimizer: Optimizer | Sequence[Optimizer] | None = None,
    weight: Callable[[Any], float | Tensor] | None = None,
    *,
    state: Any = None,
    quiet: bool = False,
) -> Measurements:
    """Measure `metrics` on the mean loss of all `batches`, in the mode that the model is in.

        result = measure(model, loss_fn, loader, {"sharpness": Sharpness(top=3)})
        result["sharpness"]["top"]

    The model, the optimiser and the random generators are left as they were.

    Args:
        loss_fn: `loss_fn(model, batch)` is the mean loss of one batch.
        batches: A list, or a `DataLoader` or other iterable, which is read once.
        optimizer: For the metrics that read a learning rate or an update. The update is the one
            that it would make from the gradient of all the batches.
        weight: `weight(batch)` is how much a batch counts; by default its number of examples.
        state: What holds the state that `loss_fn` changes outside the model, as for `Tracker`.
        quiet: Do not show progress.
    """
    parallelism = Parallelism(model)
    together = parallelism.ranks.together
    with together():
        measures = _as_measures(metrics)
        tracked = _Checkpoint(model, [] if optimizer is None else optimizer, loss_fn, state)
        tracked.size_of = weight or examples_in
        rows, progress = _Rows(), Progress()
        tracked.notices.note_in_file = rows.warnings.append
    with nullcontext() if quiet or parallelism.ranks.rank else progress.shown(), together():
        held = hold_still(batches, progress.note_batch)
        objective = on_all(Objective.capture(tracked, []), held, tracked.size_of)
        progress.begin("checking the loss")
        with leftovers_kept(objective.snapshot.reached), objective.conditions():
            probe = _probe(objective)
            _check(probe, is_one_batch=_looks_like_one_batch(batches))
            recorder = Recorder(rows, measures, None, progress)
            measured = probe.in_mode("eval") if probe.mode == "eval" else probe
            recorder.measure(measured, list(measures), lambda: True)
            recorder.stop_waiting()
    groups = {name: rows.groups[name] for name in measures}
    return Measurements(groups, probe.mode, tuple(rows.warnings))


class _Checkpoint(TrackedModel):
    def learning_rates(self, live: Mapping[str, Tensor] | None = None) -> dict[str, float]:
        """Without an optimiser, every parameter counts, and has no rate."""
        if self.optimizers:
            return super().learning_rates(live)
        live = live or self.named_parameters()
        for name, parameter in live.items():
            if parameter.is_complex() and parameter.requires_grad:
                raise InputError(f"{name} is complex, which is not supported")
        return dict.fromkeys(live, math.nan)


class _Rows:
    """Takes a file's place."""

    def __init__(self) -> None:
        self.groups: dict[str, Measurement] = {}
        self.warnings: list[str] = []

    def add_row(self, group: str, row: Table) -> None:
        attrs = {key: value for key, value in row.attrs.items() if key not in ("batch", "draws")}
        self.groups[group] = Measurement(group, replace(row, attrs=attrs))


def _as_measures(metrics: Mapping[str, Metric | Measure]) -> dict[str, Measure]:
    if not isinstance(metrics, Mapping):
        raise TypeError("metrics must be a dict, such as {'sharpness': Sharpness()}")
    for name in metrics:
        check_name(name, "a metric")
    return {
        name: replace(metric, batch="step") if isinstance(metric, Measure) else Measure(metric)
        for name, metric in metrics.items()
    }


def _probe(objective: Objective) -> Probe:
    live, optimizers = objective.live, objective.tracked.optimizers
    rates = {n: lr for n, lr in objective.tracked.learning_rates().items() if live[n].requires_grad}
    if not rates:
        raise InputError(
            "no parameter has requires_grad=True, so there is nothing to measure; call "
            "model.requires_grad_()"
        )
    update = Rehearsal(optimizers, {name: live[name] for name in rates}, lambda: itself.grad)
    probe = Probe(0, objective, rates, update if optimizers else None)
    itself: Probe = weakref.proxy(probe)  # a cycle would keep the copies until Python collects it
    return probe


def _looks_like_one_batch(batches: Any) -> bool:
    return isinstance(batches, list | tuple) and all(isinstance(b, Tensor) for b in batches)


def _check(probe: Probe, is_one_batch: bool) -> None:
    try:
        loss = probe.loss
    except Exception as error:
        if is_one_batch:
            error.add_note("If these tensors are one batch, pass it in a list: [(x, y)].")
        raise
    checks.refuse_unless_repeatable(loss, probe.objective.loss())
    if probe.objective.tracked.changes_own_weights:
        checks.check_overwritten_weights(probe.objective, list(probe.params))
    if not norm(probe.grad) and not _has_graph(probe):
        raise InputError(
            "the loss does not depend on the parameters: loss_fn must call the model that it is "
            "given, outside torch.no_grad(), and return its loss undetached"
        )


def _has_graph(probe: Probe) -> bool:
    with probe.model(), torch.enable_grad():
        return any(loss.requires_grad for loss in probe.losses())
