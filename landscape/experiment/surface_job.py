"""A loss surface around a saved state of a run, stored point by point so that it can resume."""

import hashlib
import json
import time
from collections.abc import Generator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from landscape.data import Batches, Dataset
from landscape.data.dataset import fingerprint
from landscape.errors import InputError
from landscape.experiment.limits import check_surface
from landscape.metrics.loss_surface import LossSurface
from landscape.metrics.settings import check_count
from landscape.probing import Probe, Vector, probe_at
from landscape.probing.recording.provenance import describe_environment
from landscape.results import RunWriter
from landscape.results.run import read_run
from landscape.training.learner import Batch, Learner

GROUP = "surface"
_FLUSH_SECONDS = 5


@dataclass
class Slice(LossSurface):
    """A `LossSurface` of the mean loss over `batches` batches; `None` for the whole split."""

    mode: str = "train"
    split: str = "train"
    batches: int | None = 8

    def __post_init__(self) -> None:
        check_surface("the surface", self.points, self.dimensions)
        super().__post_init__()
        if self.mode not in ("train", "eval"):
            raise ValueError(f"mode must be train or eval, not {self.mode!r}")
        if self.split not in ("train", "test"):
            raise ValueError(f"split must be train or test, not {self.split!r}")
        if type(self.recompute) is not bool:
            raise ValueError(f"recompute must be true or false, not {self.recompute!r}")
        if self.batches is not None:
            check_count("batches", self.batches)


class SurfaceJob:
    """One slice around the learner's present state, which is that before update `step`."""

    def __init__(self, learner: Learner, step: int, settings: Slice, folder: Path) -> None:
        self._learner, self._settings = learner, settings
        batches = slice_batches(learner, settings)
        parts = (learner.model, learner.loss, batches, learner.optimizer)
        probe = probe_at(*parts, step=step, data=lambda step: learner.batches.fresh(0))
        self._probe = probe.in_mode(settings.mode)
        self.places = settings.places()
        self._recomputes = settings.recomputes(self._probe)
        self._attrs = asdict(settings) | {
            "snapshot": step,
            "batches": len(batches),
            "batch_size": len(batches[0][1]),
        }
        del self._attrs["recompute"]  # in train mode, both values give the same slice
        if self._recomputes or self._probe.objective.replay.statistics:
            self._attrs["statistics"] = "recomputed" if self._recomputes else "of the centre"
        # With the weights in the name, a run that was trained again never continues an old slice.
        weights = fingerprint(*(part.cpu().numpy() for part in self._probe.params.values()))
        digest = hashlib.sha256(json.dumps([self._attrs, weights], sort_keys=True).encode())
        name = f"step{step}-{settings.dimensions}d-{settings.mode}-{digest.hexdigest()[:10]}.h5"
        self.path = folder / name

    def stored(self) -> tuple[int, bool]:
        """How many points are on disk, and whether the file is complete."""
        try:
            run = read_run(self.path)
        except FileNotFoundError:
            return 0, False
        return len(run[GROUP].step) if GROUP in run else 0, run.complete

    def compute(
        self, start: int, config: Mapping[str, Any], provenance: Mapping[str, Any]
    ) -> Generator[None, None, None]:
        """Store the points from `start` on, and yield after each."""
        directions = self._settings.directions(self._probe)
        origin = describe_environment(self._learner.device) | {**provenance}
        writer = RunWriter(self.path, config, origin, resume_at=start)
        flushed_at = time.monotonic()
        try:
            for index, place in enumerate(self.places[start:], start):
                params = self._probe.displaced(directions, place)
                scores = _scores(self._learner.dataset, self._probe, params, self._recomputes)
                row = dict(zip(self._settings.axes, place, strict=True)) | scores
                writer.add(GROUP, index, row, self._attrs)
                if time.monotonic() - flushed_at >= _FLUSH_SECONDS:
                    writer.flush()
                    flushed_at = time.monotonic()
                yield
        except BaseException:
            writer.suspend()
            raise
        writer.finish("finished")


def slice_batches(learner: Learner, settings: Slice) -> Sequence[Batch]:
    """Of the run's own size, which BN depends on; unaugmented, and the same for every seed."""
    dataset, like = learner.dataset, learner.batches
    split = dataset.train if settings.split == "train" else dataset.test
    if split is None:
        raise InputError(f"split=test, but {dataset.name} has no test split")
    size, only = (
        min(like.batch_size, len(split)),
        replace(dataset, train=split, test=None, validation=None),
    )
    source = Batches(only, size, seed=0, device=like.device, dtype=like.dtype)
    return [source[index] for index in range(source.steps_per_epoch)[: settings.batches]]


def _scores(dataset: Dataset, probe: Probe, params: Vector, recompute: bool) -> dict[str, float]:
    losses, accuracies = [], []
    with probe.model(params) as model, torch.no_grad():
        if recompute:
            probe.recompute_statistics()
        for inputs, targets in probe.batches:
            outputs = model(inputs.clone())  # a model may work on its input in place
            losses.append(dataset.loss(outputs, targets))
            if (accuracy := dataset.accuracy(outputs, targets)) is not None:
                accuracies.append(accuracy)
    scores = {"loss": losses, "accuracy": accuracies}
    return {name: float(torch.stack(s).double().mean()) for name, s in scores.items() if s}
