"""Compose, name, plan, launch and replay runs, with the overrides of the command line.

    runs = experiment.run("experiment=demo", "seed=0,1")
    experiment.add_metrics("runs/demo", "metrics=[sharpness]")

Each function imports its machinery when it is called, so that a typing error costs no torch.
"""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from landscape.results import Run, open_run

if TYPE_CHECKING:
    from landscape.experiment.sweeps import PlannedSweep

__all__ = ["SweepError", "add_metrics", "plan", "run", "surface"]

Folder = str | PathLike[str]


class SweepError(RuntimeError):
    """Some runs did not finish. The others are stored, and the same call retries these."""


def plan(
    *overrides: str, study: Folder | None = None, config_dir: Folder | None = None
) -> "PlannedSweep":
    """Check and name the runs, as `landscape run --dry-run` does. `.launch()` trains them."""
    from landscape.analysis import find_study
    from landscape.experiment.compose import compose_jobs
    from landscape.experiment.sweeps import plan_sweep

    return plan_sweep(compose_jobs(overrides, _path(config_dir), find_study(study)))


def run(
    *overrides: str, study: Folder | None = None, config_dir: Folder | None = None
) -> list[Run]:
    """Train what is not finished yet, as `landscape run` does, and open every run of the sweep.

    If some runs do not finish, it raises `SweepError`, which names them.
    """
    from landscape.results.run import COMPLETE

    result = plan(*overrides, study=study, config_dir=config_dir).launch()
    if result.stopped:
        raise KeyboardInterrupt
    reasons = [
        f"{state.path}: {result.failures.get(state.path) or state.error or state.status}"
        for state in result.states
        if state.status not in COMPLETE
    ]
    if reasons:
        raise SweepError("\n".join(["these runs did not finish:", *reasons]))
    return [open_run(state.path) for state in result.states]


def add_metrics(
    runs: Folder,
    *overrides: str,
    study: Folder | None = None,
    config_dir: Folder | None = None,
    trust: bool = False,
) -> list[Run]:
    """Measure stored runs, as `landscape measure` does, and open them."""
    from landscape.experiment import replay, stored

    replay.check_overrides(overrides)
    folders = stored.run_folders(Path(runs))
    for folder in folders:
        replay.add_metrics(folder, overrides, _path(config_dir), stored.Access(_path(study), trust))
    return [open_run(folder.result) for folder in folders]


def surface(
    runs: Folder,
    *,
    step: int | None = None,
    device: str = "auto",
    data_path: str | None = None,
    study: Folder | None = None,
    trust: bool = False,
    **settings: Any,
) -> list[Run]:
    """A loss slice around each stored run, with the settings of `landscape surface`."""
    from landscape.experiment import stored, surface_job, surfaces

    chosen, slices = surface_job.Slice(**settings), []
    access = stored.Access(_path(study), trust)
    for folder in stored.run_folders(Path(runs)):
        job, _, points = surfaces.begin_surface(folder, chosen, step, device, data_path, access)
        for _point in points:
            pass
        slices.append(open_run(job.path))
    return slices


def _path(folder: Folder | None) -> Path | None:
    return None if folder is None else Path(folder)
