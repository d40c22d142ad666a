"""Compute a filter-normalised loss slice around a run's weights, in its surfaces/ folder.

    landscape surface runs/demo                     every run there, at its last saved step
    landscape surface RUN dimensions=1 points=51 mode=eval

  step=null       a snapshot's step, or the last saved one
  dimensions=2    1 or 2
  points=21       per axis
  extent=1.0      each axis runs from -extent to extent, in filter norms
  mode=train      train: each batch's own statistics. eval: the running ones, as they were saved
  biases=fixed    fixed or moved; a normaliser's β is a bias
  gains=fixed     fixed or moved; a normaliser's γ
  split=train     train or test
  batches=8       of the run's batch size; null for the whole split
  seed=0          of the directions
  device=auto
  data.path=      where the data is now, if it has moved

The same command continues a slice that was interrupted.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from landscape.errors import InputError
from landscape.experiment import build, compose, identity
from landscape.experiment.checks import checked, number
from landscape.experiment.stored import check_same_network, for_each_run
from landscape.experiment.surface_job import Slice, SurfaceJob
from landscape.results.folder import RunFolder, read_note
from landscape.results.run import read_run
from landscape.training import checkpoint

_CIRCUMSTANCES = {"step": None, "device": "auto", "data.path": None}
_LOG_LINES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder, or one with several")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")


def main(arguments: argparse.Namespace) -> int:
    settings, circumstances = _parse(arguments.overrides)
    return for_each_run(
        "surface", arguments.run, lambda folder: print(_survey(folder, settings, circumstances))
    )


def _parse(overrides: Sequence[str]) -> tuple[Slice, dict[str, Any]]:
    known = [*(field.name for field in fields(Slice)), *_CIRCUMSTANCES]
    given: dict[str, Any] = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or key not in known:
            raise InputError(f"cannot read {override!r}; write KEY=VALUE with: {', '.join(known)}")
        given[key] = None if text == "null" else text if key == "data.path" else number(text)
    circumstances = {key: given.pop(key, default) for key, default in _CIRCUMSTANCES.items()}
    try:
        return Slice(**given), circumstances
    except ValueError as error:
        raise InputError(str(error)) from None


def _survey(folder: RunFolder, settings: Slice, circumstances: dict[str, Any]) -> Path:
    if not (job := read_note(folder.job)):
        raise InputError(
            f"it has no {folder.job.name}, so its model cannot be rebuilt; in a loop of your own, "
            "use the metric LossSurface"
        )
    config = job["config"] | {"device": circumstances["device"]}
    if circumstances["data.path"] is not None:
        config["data"] = config["data"] | {"path": circumstances["data.path"]}
    state = _saved_state(folder, circumstances["step"])
    compose.allow_local_imports(job["cwd"])
    compose.allow_local_imports()
    config, fingerprint = checked(config), job["provenance"]["data"]["fingerprint"]
    with suppress(FileNotFoundError):  # the weights are enough for a surface
        check_same_network(read_run(folder.result, ["train"]), config, fingerprint)
    learner = build.build_learner(config, fingerprint)
    survey = SurfaceJob(
        learner, checkpoint.restore(state, learner), settings, folder.path / "surfaces"
    )
    start, complete = survey.stored()
    if not complete:
        points = survey.compute(start, identity.shareable(job["config"]), job["provenance"])
        with closing(points):
            _show_progress(points, folder.path.name, start, len(survey.places))
    return survey.path


def _saved_state(folder: RunFolder, step: Any) -> dict[str, Any]:
    saved = {kept: folder.snapshot(kept) for kept in folder.snapshot_steps()}
    if step not in saved and folder.checkpoint.exists():
        state = checkpoint.read(folder.checkpoint)
        saved[state["step"]] = folder.checkpoint
        if state["step"] == (max(saved) if step is None else step):
            return state
    if not saved:
        raise InputError("it has no checkpoint or snapshot, so its weights are not known")
    if step is not None and step not in saved:
        raise InputError(
            f"step={step} was not saved, only {sorted(saved)}; snapshots.every=N keeps more"
        )
    return checkpoint.read(saved[max(saved) if step is None else step])


def _show_progress(points: Iterator[None], name: str, start: int, total: int) -> None:
    """A bar on a terminal, and a few plain lines elsewhere."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(name), completed=start, total=total)
        for done, _ in enumerate(points, start + 1):
            bar.advance(task)
            if not console.is_terminal and done % math.ceil(total / _LOG_LINES) == 0:
                console.out(f"{name}: {done} of {total} points", highlight=False)
