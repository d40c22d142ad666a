"""Check every job of a sweep before any starts, and claim the runs that still need work."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from landscape.data import Dataset
from landscape.experiment import build, identity, job_secrets, naming, own_code
from landscape.experiment.checks import checked
from landscape.experiment.compose import Composed
from landscape.experiment.preflight import Preflight
from landscape.experiment.sources import Sources
from landscape.experiment.twins import Twin, find_twin
from landscape.monitoring.queue import Sweep
from landscape.monitoring.state import IDLE, states_of
from landscape.results import ResultError
from landscape.results.files import lock_for
from landscape.results.folder import RunFolder, has_ended_well, read_note, write_note
from landscape.results.resuming import changed_code
from landscape.results.revisions import revisions_of
from landscape.results.run import read_header
from landscape.training import dashboard
from landscape.training.device import choose_device

log = logging.getLogger(__name__)


@dataclass
class PlannedRun:
    """A checked config, with the folder that it trains into and what its result will record."""

    folder: RunFolder
    config: dict[str, Any]
    provenance: dict[str, Any]
    sources: Sources = field(default_factory=Sources)

    @property
    def secrets(self) -> dict[str, str]:
        """The environment variables that its worker needs."""
        return job_secrets.hide(self.config, self.folder.path.name[-10:])[2]

    def twin(self) -> Twin | None:
        """The same run under another experiment's name, if it can be copied from there."""
        return find_twin(self.folder, self.config, self.provenance)

    def freeze(self) -> None:
        """Workers read this file and never `conf/`, so later edits there cannot reach them."""
        self.folder.path.mkdir(parents=True, exist_ok=True)
        config, secrets, _ = job_secrets.hide(self.config, self.folder.path.name[-10:])
        job: dict[str, Any] = {
            "config": config,
            **secrets,
            "provenance": self.provenance,
            "cwd": str(Path.cwd()),
        }
        job["study"] = self.sources.study and str(self.sources.study)
        job["legacy_defaults"] = self.sources.legacy_defaults
        write_note(self.folder.job, job, durable=True)


def plan(composed: Sequence[Composed], *, runs_here: bool) -> list[PlannedRun]:
    """Each job's run; equal jobs share one. `runs_here` is false on a login node."""
    build.forget_data()
    jobs: dict[Path, PlannedRun] = {}
    planned, sound_arms, digests = [], set(), cache(own_code.digests)
    preflight = Preflight(runs_here)
    for entry in composed:
        config = checked(entry.config)
        if runs_here:
            choose_device(config["device"])
        if config.get("tensorboard"):
            dashboard.require_tensorboard()
        dataset = build.load_data(config["data"], config["seed"])
        config = preflight.with_true_labels(config, dataset, entry)
        job = _job(config, dataset, digests(own_code.own_targets(config)), entry.sources)
        if entry.tuned:
            job.provenance["tuned"] = list(entry.tuned)
        if job.provenance["arm"] not in sound_arms:
            preflight.try_building(config, dataset)
            sound_arms.add(job.provenance["arm"])
        planned.append(jobs.setdefault(job.folder.path, job))
    _name_new_folders(list(jobs.values()), {key for entry in composed for key in entry.typed})
    return planned


def claim(jobs: Sequence[PlannedRun], sweep: Sweep) -> list[PlannedRun]:
    """Take on the jobs that are new, interrupted or failed, but copy those that have a twin."""
    free: list[PlannedRun] = []
    copied: Counter[str] = Counter()
    # One planner at a time, or two could each find a run free.
    with lock_for(sweep.path.parent / "planning").acquire(timeout=-1):
        for job in jobs:  # since the plan, another sweep may have made it under another label
            job.folder = _existing(job.folder, job.config, [job.folder.hash]) or job.folder
        for job, state in zip(jobs, states_of(job.folder.result for job in jobs), strict=True):
            if state.status not in IDLE:
                continue
            job.freeze()
            if twin := job.twin():
                with lock_for(job.folder.result):
                    twin.copy_to(job.folder)
                copied[twin.folder.path.parent.name] += 1
            else:
                sweep.issue_ticket(job.folder, len(free))
                free.append(job)
            job.folder.traceback.unlink(missing_ok=True)
    for experiment, count in copied.items():
        log.info("Copied from %s, and not trained again: %d of the runs.", experiment, count)
    _log_ended_runs([job.folder for job in jobs if job.config.get("tensorboard")])
    return free


def edited_since(job: PlannedRun) -> list[str]:
    """The user's modules that have changed since the job's run was written."""
    if "code" not in job.provenance:
        return []
    return changed_code(read_header(job.folder.result).provenance, job.provenance["code"])


def _job(
    config: dict[str, Any], dataset: Dataset, code: dict[str, str], sources: Sources
) -> PlannedRun:
    experiment = Path(config["runs_dir"], str(config["experiment"] or "default").replace("/", "-"))
    digest = identity.run_hash(config, dataset.fingerprint, sources.legacy_defaults)
    folder = RunFolder(experiment / f"{naming.label(config)}-{digest}")
    # An earlier release hashed secrets.
    with_secrets = identity.run_hash(config, dataset.fingerprint, sources.legacy_defaults, True)
    folder = _existing(folder, config, {digest, with_secrets}) or folder
    provenance: dict[str, Any] = {
        "hash": folder.hash,
        "arm": identity.arm_hash(config, dataset.fingerprint, sources.legacy_defaults),
        "data": {
            "name": dataset.name,
            "fingerprint": dataset.fingerprint,
            "chance": dataset.chance,
        },
    }
    # The folder is relative, for a report's commands: a result holds no absolute path.
    own = {"code": code, "config_dir": sources.config_dir and os.path.relpath(sources.config_dir)}
    optional = own | {"revisions": revisions_of(config)}
    provenance |= {key: value for key, value in optional.items() if value}
    return PlannedRun(folder, config, provenance, sources)


def _existing(folder: RunFolder, config: dict[str, Any], hashes: Iterable[str]) -> RunFolder | None:
    """The run's folder under any label, since a label depends on the sweep that made it."""
    if folder.path.exists():
        return folder
    names = (f"*-seed{config['seed']}-{each}" for each in hashes)
    found = sorted(path for name in names for path in folder.path.parent.glob(name))
    return RunFolder(found[0]) if found else None


def _name_new_folders(jobs: Sequence[PlannedRun], typed: Collection[str]) -> None:
    """Put into each label what tells the run from the others in its experiment's folder."""
    experiments = defaultdict(list)
    for job in jobs:
        experiments[job.folder.path.parent].append(job)
    for place, own in experiments.items():
        if all(job.folder.path.exists() for job in own):
            continue
        others = set(place.glob("*-seed*")) - {job.folder.path for job in own}
        notes = (read_note(RunFolder(path).job) for path in sorted(others))
        neighbours = [note["config"] for note in notes if naming.can_label(note.get("config"))]
        configs, legacy = [job.config for job in own], own[0].sources.legacy_defaults
        labels = naming.distinct_labels(configs, neighbours, typed, legacy)
        for job, label in zip(own, labels, strict=True):
            if not job.folder.path.exists():
                job.folder = RunFolder(place / f"{label}-{job.folder.hash}")


def _log_ended_runs(folders: Iterable[RunFolder]) -> None:
    """For TensorBoard. No worker will open these runs."""
    for folder in folders:
        with suppress(ResultError):  # the sweep names an unreadable run
            if has_ended_well(folder.result) and dashboard.is_behind(folder):
                dashboard.log_ended_run(folder)
