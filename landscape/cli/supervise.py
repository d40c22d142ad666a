"""See a launched sweep through to its end, whatever happens to its workers."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from joblib.externals.loky.process_executor import TerminatedWorkerError
from rich.console import Console

from landscape.cli.display import showing_progress
from landscape.cli.launch import Launcher
from landscape.cli.plan import Job
from landscape.errors import InputError
from landscape.results.queue import SlurmError, Sweep
from landscape.results.state import ACTIVE, states_of
from landscape.training.signals import StopSignals

_SECONDS_BETWEEN_SLURM_QUERIES = 5


def supervise(
    launcher: Launcher, jobs: Sequence[Job], sweep: Sweep, planned: int, console: Console
) -> dict[Path, str]:
    """Returns the failures that the workers reported."""
    results = [job.folder.result for job in jobs]
    if launcher.kind == "slurm":
        _submit(launcher, jobs, sweep, console)
        with showing_progress(results, console, _SECONDS_BETWEEN_SLURM_QUERIES):
            _wait_for_slurm(results)
        return {}
    with StopSignals(on_signal=sweep.stop_request.touch), showing_progress(results, console, 0.5):
        return _run_here(launcher, jobs, sweep, planned)


def _run_here(
    launcher: Launcher, jobs: Sequence[Job], sweep: Sweep, planned: int
) -> dict[Path, str]:
    failures: dict[Path, str] = {}
    while jobs and not sweep.stop_request.exists():
        try:
            return failures | launcher.launch(jobs, sweep, planned)
        except TerminatedWorkerError:
            # One killed worker takes joblib's whole pool down. The runs not yet begun go on.
            waiting = [job for job in jobs if job.folder.ticket.exists()]
            lost = [job for job in jobs if job not in waiting] or waiting
            for job in lost:
                job.folder.ticket.unlink(missing_ok=True)
                failures[job.folder.path] = "a worker was killed, perhaps for lack of memory"
            jobs = [job for job in waiting if job not in lost]
    return failures


def _submit(launcher: Launcher, jobs: Sequence[Job], sweep: Sweep, console: Console) -> None:
    """Hydra's launcher blocks, and hangs if a job dies where there is no sacct. So it gets a
    thread that is left behind, and the run folders tell how the jobs fare."""
    errors: list[Exception] = []

    def launch() -> None:
        try:
            launcher.launch(jobs, sweep, len(jobs))
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=launch, daemon=True)
    thread.start()
    while thread.is_alive() and not sweep.slurm_job():
        thread.join(0.1)
    if (job_id := sweep.slurm_job()) is None:
        raise InputError(f"Slurm did not take the sweep: {errors[0]}")
    console.out(
        f"Submitted as Slurm job {job_id}, with logs in {sweep.logs}\n"
        f"Ctrl-C stops watching, and the jobs go on. To stop them: scancel {job_id}",
        highlight=False,
    )


def _wait_for_slurm(results: Sequence[Path]) -> None:
    while True:
        with suppress(SlurmError):  # a busy controller is no reason to give up
            if not any(state.status in ACTIVE for state in states_of(results)):
                return
        time.sleep(_SECONDS_BETWEEN_SLURM_QUERIES)
