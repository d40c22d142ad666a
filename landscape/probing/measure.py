"""Measure a model as it is, on a whole data set, with no loop and no file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from landscape.probing.batches.data_set import on_data_set
from landscape.probing.batches.held_batches import hold_still
from landscape.probing.metric import Measure, Metric, as_measures
from landscape.probing.observing.checks import check_checkpoint
from landscape.probing.placement.choice import placement_of
from landscape.probing.probe import ProbeContext
from landscape.probing.recording.progress import ProgressLine
from landscape.probing.recording.recorder import MetricRunner
from landscape.probing.recording.sinks import MemorySink
from landscape.probing.replay.microbatches import LossFunction
from landscape.probing.replay.objective import Objective
from landscape.probing.replay.side_effects import side_effects_undone
from landscape.probing.replay.tracked_model import TrackedModel
from landscape.probing.standalone import probe_of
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
        weight: `weight(batch)` is how much a batch counts; by default, what its loss is seen
            to be a mean of, such as examples or tokens.
        state: What holds the state that `loss_fn` changes outside the model, as for `Tracker`.
        quiet: Do not show progress.
    """
    placement = placement_of(model)
    with placement.ranks.together():
        measures = {n: replace(each, batch="step") for n, each in as_measures(metrics).items()}
        tracked = TrackedModel.of(model, optimizer, loss_fn, state, placement=placement)
    context, sink, progress = ProbeContext(size_of=weight), MemorySink(), ProgressLine()
    context.facts.notices.note_in_file = sink.warn
    shown = nullcontext() if quiet or placement.ranks.rank else progress.shown()
    with shown, placement.ranks.together():
        held = hold_still(batches, progress.note_batch)
        objective = Objective.capture(tracked, [])
        progress.begin("checking the loss")
        with side_effects_undone(objective.replay), objective.conditions():
            with _hinting_at_one_batch(batches):
                probe = probe_of(on_data_set(objective, held, weight), context, 0)
                probe.base_pass  # noqa: B018
            check_checkpoint(probe)
            runner = MetricRunner(sink, measures, None, progress)
            measured = probe.in_mode("eval") if probe.mode == "eval" else probe
            runner.measure(measured, list(measures), lambda: True)
            runner.stop_waiting()
    groups = {name: sink.groups[name] for name in measures}
    return Measurements(groups, probe.mode, tuple(sink.warnings))


@contextmanager
def _hinting_at_one_batch(batches: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(batches, list | tuple) and batches and all(map(torch.is_tensor, batches)):
            error.add_note("If these tensors are one batch, pass it in a list: [(x, y)].")
        raise
