"""Add metrics to runs that have ended, at the steps that snapshots.every kept.

    landscape measure RUN 'metrics=[sharpness]'
    landscape measure RUN 'metrics=[beta_smoothness]' 'measure.multiples=[0.01,1]'
    landscape measure RUN +metrics.mine._target_=my_module.my_metric

Each step is taken again from its snapshot, so the values are those of a live measurement.
Besides metrics.* and measure.*, it takes device, threads and data.path.
"""

import argparse
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from filelock import Timeout

from landscape.cli.run import add_config_dir
from landscape.errors import InputError
from landscape.experiment import build, compose, own_code
from landscape.experiment.checks import checked
from landscape.experiment.overrides import key_of
from landscape.experiment.stored import check_same_network, for_each_run
from landscape.probing import Measure, MetricError, Tracker
from landscape.results import Run, hdf5
from landscape.results.files import lock_for
from landscape.results.folder import RunFolder, check_place, read_note
from landscape.results.run import read_run
from landscape.training import checkpoint, replay
from landscape.training.learner import Learner

_CIRCUMSTANCES = ("device", "threads", "data.path")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder, or one with several")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    add_config_dir(parser)


def main(arguments: argparse.Namespace) -> int:
    _check_overrides(arguments.overrides)
    measure = partial(_measure, overrides=arguments.overrides, config_dir=arguments.config_dir)
    return for_each_run("measure", arguments.run, measure)


def _check_overrides(overrides: Sequence[str]) -> None:
    for override in overrides:
        key = key_of(override)
        if "=" not in override and not override.startswith("~"):
            raise InputError(
                f"{override!r} is not KEY=VALUE; for several runs, name the folder that holds them"
            )
        if key not in _CIRCUMSTANCES and key.partition(".")[0] not in ("metrics", "measure"):
            allowed = ", ".join(("metrics", "measure.*", *_CIRCUMSTANCES))
            raise InputError(f"{key} cannot be set after training; only {allowed} can")


def _measure(folder: RunFolder, overrides: list[str], config_dir: Path | None) -> None:
    if not (job := read_note(folder.job)):
        raise InputError(f"it is not a run of `landscape run`: it has no {folder.job.name}")
    config = _config(job["config"], overrides, config_dir)
    compose.allow_local_imports(job["cwd"])
    measures = build.build_metrics(config["metrics"])
    try:
        with lock_for(folder.result):
            _add_metrics(folder, config, job["provenance"]["data"]["fingerprint"], measures)
    except Timeout:
        raise InputError("it is being written; wait until that has ended") from None
    except MetricError as error:
        raise MetricError(error.name, error.step, f"{error.reason}. Nothing was added.") from error


def _config(stored: dict[str, Any], overrides: list[str], folder: Path | None) -> dict[str, Any]:
    at_every_snapshot = stored | {"measure": stored["measure"] | {"every": 1}}
    config = checked(compose.with_other_metrics(at_every_snapshot, overrides, folder))
    if not config["metrics"]:
        raise InputError("name what to measure, as in 'metrics=[sharpness]'")
    return config


def _add_metrics(
    folder: RunFolder, config: dict[str, Any], fingerprint: str, measures: Mapping[str, Measure]
) -> None:
    if not folder.result.exists() or not (run := read_run(folder.result)).complete:
        raise InputError("it has not finished; type its `landscape run` again first")
    check_place(run.path, run.provenance)
    # The last snapshot of a finished run comes after the last update, so it belongs to no step.
    steps = [step for step in folder.snapshot_steps() if step < config["train"]["steps"]]
    if not steps:
        raise InputError("it has no snapshots; train with snapshots.every=N")
    if not (new := {name: m for name, m in measures.items() if _is_new(name, m, run)}):
        return
    torch.set_num_threads(config["threads"] or run.provenance["threads"])  # for the same bits
    edited = check_same_network(run, config, fingerprint)
    learner = build.build_learner(config, fingerprint)
    added, losses = _replay(learner, folder, steps, new, config["measure"]["every"])
    if found := _first_difference(losses, run):
        if edited:
            raise replay.another_network(found, edited)
        doubt = f"{', '.join(new)} may not describe the steps that were trained: {found}"
        print(f"{folder.path}: warning: {doubt}", file=sys.stderr)
        added = replace(added, warnings=(*added.warnings, doubt))
    code = own_code.digests(own_code.own_targets(config))
    _rewrite(run, replace(added, provenance=added.provenance | ({"code": code} if code else {})))
    for name, table in added.items():
        print(f"Added {name} at {len(table.step)} of the snapshots to {folder.result}")


def _is_new(name: str, measure: Measure, run: Run) -> bool:
    if name not in run:
        return True
    asked = measure.settings() | ({"mode": measure.mode} if measure.mode else {})
    for key, value in asked.items():
        default = getattr(type(measure.metric), key, None)  # for a setting newer than the run
        if (stored := run[name].attrs.get(key, default)) != value:
            raise InputError(
                f"the run has {name} with {key}={stored!r}, and that stays. For {key}={value!r}, "
                "give the metric another name: +metrics.NAME._target_=…"
            )
    print(f"{run.path} already has {name}, at {len(run[name].step)} steps; it stays as it is.")
    return False


def _replay(
    learner: Learner,
    folder: RunFolder,
    steps: Sequence[int],
    measures: Mapping[str, Measure],
    every: int,
) -> tuple[Run, dict[int, float]]:
    """The new rows, and the training loss at each step."""
    losses = {}
    subject = (learner.model, learner.optimizer, learner.loss)
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "added.h5")
        with Tracker(
            *subject,
            measures,
            every,
            path,
            fixed_batch=learner.batches.fixed(),
            data=learner.batches.fresh,
            quiet=True,
        ) as tracker:
            for step in steps:
                tracker.next_step = checkpoint.load(folder.snapshot(step), learner)
                with tracker.step(batch := learner.batches[step]):
                    losses[step] = float(learner.update(step, batch)["loss"])
                tracker.peek(learner.batches[step + 1])
        return read_run(path), losses


def _first_difference(losses: Mapping[int, float], run: Run) -> str | None:
    stored = dict(zip(run["train"].step.tolist(), run["train"]["loss"].tolist(), strict=True))
    for step, loss in losses.items():
        if not replay.agree(loss, stored.get(step, loss)):
            return f"the loss at step {step} is now {loss:.7g}, and {stored[step]:.7g} is stored"
    return None


def _rewrite(run: Run, added: Run) -> None:
    """A complete new file takes the old one's place in one rename."""
    circumstances = {key: value for key, value in added.provenance.items() if key != "resumes"}
    history = [*run.provenance.get("measured", []), {"metrics": list(added), **circumstances}]
    provenance = run.provenance | {"measured": history}
    doubts = tuple(dict.fromkeys(run.warnings + added.warnings))
    header = hdf5.Header(run.status, run.config, provenance, run.error, doubts)
    tables = run.tables | added.tables
    layouts = {name: table.select(slice(0)) for name, table in tables.items()}
    hdf5.write_result(run.path, header, layouts, [tables])
