"""Measure a model as it is, on a whole data set, with no training loop."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from landscape.errors import InputError
from landscape.probing.batches.data_set import on_data_set
from landscape.probing.batches.held_batches import hold_still
from landscape.probing.metric import (
    Measure,
    Metric,
    MetricError,
    as_measures,
    may_change_weights,
    may_read_gradient,
)
from landscape.probing.observing.checks import check_checkpoint
from landscape.probing.placement.choice import placement_of
from landscape.probing.prechecks import precheck
from landscape.probing.probe import Probe, ProbeContext
from landscape.probing.recording.progress import ProgressLine
from landscape.probing.recording.recorder import MetricRunner
from landscape.probing.recording.series_sink import SeriesSink
from landscape.probing.recording.sinks import MemorySink
from landscape.probing.replay.microbatches import LossFunction
from landscape.probing.replay.objective import Objective
from landscape.probing.replay.side_effects import side_effects_undone
from landscape.probing.replay.tracked_model import TrackedModel
from landscape.probing.standalone import probe_of
from landscape.probing.tensors.signals import signals_deferred
from landscape.results.measurements import Measurements


@torch.inference_mode(False)
def measure(
    model: nn.Module,
    loss_fn: LossFunction,
    batches: Iterable[Any],
    metrics: Mapping[str, Metric | Measure],
    optimizer: Optimizer | Sequence[Optimizer] | None = None,
    weight: Callable[[Any], float | Tensor] | None = None,
    *,
    path: str | PathLike[str] | None = None,
    step: int = 0,
    state: Any = None,
    quiet: bool = False,
) -> Measurements:
    """Measure `metrics` on the mean loss of all `batches`, in the mode that the model is in.

        result = measure(model, loss_fn, loader, {"sharpness": Sharpness(top=3)})
        result["sharpness"]["top"]

    The model, the optimiser and the random generators are left as they were. If a metric fails,
    the others still run, and the `MetricError` has what they gave as its `result`.

    Args:
        loss_fn: `loss_fn(model, batch)` is the mean loss of one batch.
        batches: A list, or a `DataLoader` or other iterable, which is read once.
        optimizer: For the metrics that read a learning rate or an update. The update is the one
            that it would make from the gradient of all the batches.
        weight: `weight(batch)` is how much a batch counts; by default, what its loss is seen
            to be a mean of, such as examples or tokens.
        path: A result file, to which each metric's row is added as soon as it is done. A row that
            it already has for this checkpoint is returned, and not measured again.
        step: The checkpoint's step, in the file and for the metrics' random vectors.
        state: What holds the state that `loss_fn` changes outside the model, as for `Tracker`.
        quiet: Do not show progress.
    """
    placement = placement_of(model)
    with placement.ranks.together():
        _check_arguments(weight, step)
        measures = {n: replace(each, batch="step") for n, each in as_measures(metrics).items()}
        tracked = TrackedModel.of(model, optimizer, loss_fn, state, placement=placement)
    context = ProbeContext(size_of=weight, keeps_gradient=may_read_gradient(measures))
    progress = ProgressLine()
    shown = nullcontext() if quiet or placement.ranks.rank else progress.shown()
    with shown, placement.ranks.together():
        objective = Objective.capture(tracked, [], copies=may_change_weights(measures))
        precheck(probe := probe_of(objective, context, int(step)), measures)
        sink = (
            MemorySink() if path is None else SeriesSink(Path(path).expanduser(), probe, measures)
        )
        context.facts.notices.note_in_file = sink.warn
        held = hold_still(batches, progress.note_batch)
        progress.begin("checking the loss")
        with signals_deferred(), side_effects_undone(objective.replay), objective.conditions():
            with hinting_at_one_batch(batches):
                probe = probe_of(on_data_set(objective, held, weight), context, int(step))
                loss = float(probe.loss)
            check_checkpoint(probe)
            if isinstance(sink, SeriesSink):
                sink.note_loss(loss)
            measured = probe.in_mode("eval") if probe.mode == "eval" else probe
            failures = _run(measured, measures, sink, progress)
    groups = {name: sink.groups[name] for name in measures if name in sink.groups}
    result = Measurements(groups, probe.mode, tuple(dict.fromkeys(sink.warnings)))
    if failures:
        for other in failures[1:]:
            failures[0].add_note(f"Also, {other}")
        failures[0].result = result
        raise failures[0]
    return result


def _check_arguments(weight: Any, step: Any) -> None:
    if isinstance(step, bool) or not isinstance(step, Integral) or not 0 <= int(step) < 2**63:
        raise InputError(f"step must be a whole number, 0 or more, not {step!r}")
    if weight is not None and not callable(weight):
        raise InputError(f"weight must be a function of a batch, not {weight!r:.60}")


def _run(
    probe: Probe, measures: Mapping[str, Measure], sink: MemorySink, progress: ProgressLine
) -> list[MetricError]:
    """Run the metrics of which the sink has no row."""
    runner, failures = MetricRunner(sink, measures, None, progress), list[MetricError]()
    names = [name for name in measures if name not in sink.groups]
    # A runner stores its rows at the end, and a file is to get each at once.
    for some in [[name] for name in names] if isinstance(sink, SeriesSink) else [names]:
        with _noting_failure(failures):
            runner.measure(
                probe, some, lambda: True, later=names[names.index(some[-1]) + 1 :] if some else ()
            )
        with _noting_failure(failures):
            runner.stop_waiting()
    everyones = probe.objective.ranks.each(failures)  # only rank 0 can fail to store a row
    return failures or everyones[0]


@contextmanager
def _noting_failure(failures: list[MetricError]) -> Iterator[None]:
    try:
        yield
    except MetricError as error:
        failures.append(error)


@contextmanager
def hinting_at_one_batch(batches: Any) -> Iterator[None]:
    """A block whose errors get a hint, if `batches` looks like one batch."""
    try:
        yield
    except Exception as error:
        if isinstance(batches, list | tuple) and batches and all(map(torch.is_tensor, batches)):
            error.add_note("If these tensors are one batch, pass it in a list: [(x, y)].")
        raise
