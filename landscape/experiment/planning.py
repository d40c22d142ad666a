"""Check every job of a sweep before any starts, and claim the runs that still need work."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

from landscape.data import Batches, Dataset
from landscape.data.memory import require_memory
from landscape.errors import InputError
from landscape.experiment import build, identity, job_secrets, limits, own_code
from landscape.experiment.checks import checked
from landscape.experiment.compose import Composed
from landscape.experiment.sources import Sources
from landscape.experiment.targets import accepts, config_errors, locate
from landscape.monitoring.queue import Sweep
from landscape.monitoring.state import states_of
from landscape.results.files import lock_for
from landscape.results.folder import RunFolder, write_note
from landscape.results.resuming import changed_code
from landscape.results.revisions import revisions_of
from landscape.results.run import read_header
from landscape.training.device import choose_device

_COPIES_IN_TRAINING = 4  # at the least: weights, gradients, and a checkpoint or a probe's copies


@dataclass(frozen=True)
class PlannedRun:
    folder: RunFolder
    config: dict[str, Any]
    provenance: dict[str, Any]
    sources: Sources = field(default_factory=Sources)

    @property
    def secrets(self) -> dict[str, str]:
        """The environment variables that its worker needs."""
        return job_secrets.hide(self.config, self.folder.path.name[-10:])[2]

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
    """The distinct jobs. `runs_here` is false on a login node, whose devices say nothing."""
    build.forget_data()
    jobs: dict[Path, PlannedRun] = {}
    sound_arms, digests = set(), cache(own_code.digests)
    for entry in composed:
        config = _with_true_labels(checked(entry.config), entry.typed)
        if runs_here:
            choose_device(config["device"])
        dataset = build.load_data(config["data"], config["seed"])
        job = _job(config, dataset, digests(own_code.own_targets(config)), entry.sources)
        if job.provenance["arm"] not in sound_arms:
            _try_building(config, dataset, runs_here)
            sound_arms.add(job.provenance["arm"])
        jobs.setdefault(job.folder.path, job)
    return list(jobs.values())


def claim(jobs: Sequence[PlannedRun], sweep: Sweep) -> list[PlannedRun]:
    """Take on the jobs that are new, interrupted or failed."""
    # One planner at a time, or two could each find a run free.
    with lock_for(sweep.path.parent / "planning").acquire(timeout=-1):
        states = states_of(job.folder.result for job in jobs)
        free = [
            job
            for job, state in zip(jobs, states, strict=True)
            if state.status in ("interrupted", "failed")
        ]
        for index, job in enumerate(free):
            job.freeze()
            sweep.issue_ticket(job.folder, index)
            job.folder.traceback.unlink(missing_ok=True)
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
    folder = experiment / f"{identity.label(config)}-{digest}"
    if not folder.exists():  # an earlier release may have labelled it otherwise, or hashed secrets
        with_secrets = identity.run_hash(config, dataset.fingerprint, sources.legacy_defaults, True)
        names = (f"*-seed{config['seed']}-{each}" for each in {digest, with_secrets})
        folder = min((path for name in names for path in experiment.glob(name)), default=folder)
        digest = folder.name.rpartition("-")[2]
    provenance: dict[str, Any] = {
        "hash": digest,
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
    return PlannedRun(RunFolder(folder), config, provenance, sources)


def _with_true_labels(config: dict[str, Any], typed: frozenset[str]) -> dict[str, Any]:
    """A model that takes no `norm` or `noise` must not be stored as if it had one."""
    target = config["model"].get("_target_")
    factory = locate("model", target)
    if config["model"].get("name") in (None, "custom"):
        config["model"]["name"] = str(target).rpartition(".")[2]
    for group in ("norm", "noise"):
        if accepts(factory, group):
            continue
        asked_for = group in typed or config[group].get("name") not in ("batch", "none")
        if asked_for and config[group].get("_target_"):
            raise InputError(
                f"{group}={config[group].get('name')}, but {target} takes no {group!r}"
            )
        if unused := [key for key in typed if key.startswith(f"{group}.")]:
            raise InputError(f"{unused[0]} would do nothing, because {target} takes no {group!r}")
        config[group] = {"name": None}
    return config


def _try_building(config: dict[str, Any], dataset: Dataset, runs_here: bool) -> None:
    train = config["train"]
    inputs, _ = Batches(dataset, train["batch_size"], config["seed"], train["augment"])[0]
    build.build_metrics(config["metrics"])
    build.build_schedule(config)
    build.build_optimizer(config, nn.Linear(1, 1, bias=False))
    factory = build.model_factory(config, dataset)
    # A user's model may be too large for a login node, so only its signature is checked.
    if limits.is_built_in(config["model"]):
        with config_errors("model"), torch.device("meta"):
            count = sum(parameter.numel() for parameter in factory().parameters())
        limits.check_at_most("the model's number of parameters", count, limits.MOST_PARAMETERS)
        on_this_cpu = runs_here and choose_device(config["device"]).type == "cpu"
        size = count * getattr(torch, config["dtype"]).itemsize
        what = f"a model of {count:,} parameters"
        require_memory(size * (_COPIES_IN_TRAINING if on_this_cpu else 1), what)
        with config_errors("model"), limits.refusing_what_does_not_fit(what), torch.no_grad():
            _check_layers(model := factory(), config)
            model(inputs[:2])  # such as BN over a batch of one


def _check_layers(model: nn.Module, config: dict[str, Any]) -> None:
    known = dict(model.named_modules())
    for name, metric in build.build_metrics(config["metrics"]).items():
        built_in = config["metrics"][name]["_target_"].startswith("landscape.")
        for layer in (built_in and getattr(metric.metric, "layers", None)) or ():
            if layer not in known:
                layers = [key for key, m in known.items() if isinstance(m, nn.Linear | nn.Conv2d)]
                raise InputError(f"metrics.{name}.layers: no {layer!r} among {', '.join(layers)}")
