"""What the commands share that work on stored runs."""

import logging
from pathlib import Path
from typing import Any

from landscape.errors import InputError
from landscape.experiment import build, own_code
from landscape.results import Run, find_results
from landscape.results.folder import RunFolder, check_place
from landscape.results.resuming import changed_code
from landscape.training.replay import check_first_steps

log = logging.getLogger(__name__)


def run_folders(path: Path) -> list[RunFolder]:
    if not (results := find_results(path.expanduser())):
        raise InputError(f"there is no run in {path}")
    return list(dict.fromkeys(RunFolder(result.parent) for result in results))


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
