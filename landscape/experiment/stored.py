"""What the commands share that work on stored runs."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from landscape.errors import InputError
from landscape.experiment import build, own_code
from landscape.probing import MetricError
from landscape.results import Run, find_results
from landscape.results.folder import RunFolder, check_place
from landscape.results.resuming import changed_code
from landscape.training.replay import check_first_steps

log = logging.getLogger(__name__)


def for_each_run(command: str, path: Path, act: Callable[[RunFolder], None]) -> int:
    """The exit status. A run that fails is named, and the others go on."""
    if not (results := find_results(path.expanduser())):
        raise InputError(f"there is no run in {path}")
    status = 0
    for folder in dict.fromkeys(RunFolder(result.parent) for result in results):
        try:
            act(folder)
        except (InputError, MetricError) as error:
            print(f"landscape {command}: {folder.path}: {error}", file=sys.stderr)
            status = max(status, 2 if isinstance(error, InputError) else 1)
    return status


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
