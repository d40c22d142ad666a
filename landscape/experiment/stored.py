"""What the commands share that work on stored runs."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from landscape.analysis.study_folder import MARKER, StudyFolder, find_study
from landscape.errors import InputError
from landscape.experiment import build, own_code
from landscape.experiment.job_secrets import reveal
from landscape.experiment.sources import allow_local_imports
from landscape.experiment.trust import check_targets, is_own_folder
from landscape.results import Run, find_results
from landscape.results.folder import RunFolder, check_place, read_note
from landscape.results.resuming import changed_code
from landscape.training.replay import check_first_steps

log = logging.getLogger(__name__)


def run_folders(path: Path) -> list[RunFolder]:
    """The folders of the runs at or below `path`, of which there must be one."""
    if not (results := find_results(path.expanduser())):
        raise InputError(f"there is no run in {path}")
    return list(dict.fromkeys(RunFolder(result.parent) for result in results))


@dataclass(frozen=True)
class Access:
    """Whose code may be called to build a stored run again."""

    study: Path | None = None
    """By default the one that trained the run, if it lies in the working folder."""
    trust: bool = False
    """Whether to call whatever the run's job.json names."""


class StoredJob(NamedTuple):
    """A run's `job.json`, its config, and the study whose code it may call."""

    note: dict[str, Any]
    config: dict[str, Any]
    """With its secrets, and safe to build."""
    study: StudyFolder


def open_job(folder: RunFolder, access: Access) -> StoredJob:
    """The run's job, with the code that it names ready to be imported."""
    if not (job := read_note(folder.job)):
        raise InputError(
            f"it is not a run of `landscape run`: it has no {folder.job.name}, so its model cannot "
            "be rebuilt. Use landscape.measure in Python"
        )
    trained_in = Path(job["study"]) if job.get("study") else None
    if trained_in and not (trained_in / MARKER).is_file():
        trained_in = None
    if trained_in and not (access.trust or is_own_folder(trained_in, folder.path)):
        trained_in = None
    study = find_study(access.study or trained_in)
    own = None if study.is_built_in else study.path
    for place in (job["cwd"], None) if access.trust else (None,):
        allow_local_imports(place, own)
    # An earlier release kept a YAML file's dotted keys, and never read them.
    config = {key: value for key, value in reveal(job).items() if "." not in key}
    if not access.trust:
        check_targets(config, folder.path, own)
    return StoredJob(job, config, study)


def check_same_network(run: Run, config: dict[str, Any], fingerprint: str) -> list[str]:
    """Refuse a run that `config` no longer builds. Returns the modules that were edited since."""
    check_place(run.path, run.provenance)
    code = own_code.digests(own_code.own_targets(config | {"metrics": {}}))
    check_first_steps(lambda: build.build_learner(config, fingerprint), run, code)
    if edited := changed_code(run.provenance, code):
        log.warning(
            "%s: warning: the code of %s has changed since it was trained, though its first "
            "losses have not",
            run.path.parent,
            ", ".join(edited),
        )
    return edited
