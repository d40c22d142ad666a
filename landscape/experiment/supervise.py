"""See a launched sweep through to its end, whatever happens to its workers."""

import time
from collections.abc import Sequence
from pathlib import Path

from landscape.experiment.launch import Launcher, WorkerKilledError
from landscape.experiment.observer import Observer
from landscape.experiment.planning import PlannedRun
from landscape.monitoring.queue import Sweep
from landscape.monitoring.state import states_of
from landscape.monitoring.watch import SlurmWatch, Watch
from landscape.training.signals import StopSignals

_SECONDS_BETWEEN_LOOKS = 5  # at folders on a shared file system
_KILLED = "its process was killed, perhaps for lack of memory"


def supervise(
    launcher: Launcher, jobs: Sequence[PlannedRun], sweep: Sweep, planned: int, observer: Observer
) -> dict[Path, str]:
    """Returns the failures that the workers reported."""
    results = [job.folder.result for job in jobs]
    if launcher.kind == "slurm":
        _submit(launcher, jobs, sweep, observer)
        watch = SlurmWatch(results)
        with observer.watching(watch.latest):
            _wait_for_slurm(watch)
        return {}
    with StopSignals(on_signal=sweep.request_stop), observer.watching(Watch(results).look):
        return _run_here(launcher, jobs, sweep, planned)


def _run_here(
    launcher: Launcher, jobs: Sequence[PlannedRun], sweep: Sweep, planned: int
) -> dict[Path, str]:
    """One killed worker takes joblib's whole pool down. The runs not yet begun then go on, and
    those that were under way resume one at a time, which shows whose fault it was."""
    failures: dict[Path, str] = {}
    batches = [jobs]
    while batches and not sweep.stop_request.exists():
        batch = batches.pop(0)
        try:
            failures |= launcher.run(batch, sweep, planned)
        except WorkerKilledError:
            if sweep.stop_request.exists():
                break
            states = states_of(job.folder.result for job in batch)
            waiting = [job for job in batch if sweep.has_ticket(job.folder)]
            suspects = [
                job
                for job, state in zip(batch, states, strict=True)
                if state.status in ("unstarted", "interrupted", "running")
            ]
            if len(batch) == 1 or len(waiting) == len(batch):
                for job in suspects + waiting:
                    job.folder.record_failure(_KILLED)
                continue
            for job in suspects:
                sweep.issue_ticket(job.folder, 0)
            batches += filter(None, [waiting, *([job] for job in suspects)])
    return failures


def _submit(
    launcher: Launcher, jobs: Sequence[PlannedRun], sweep: Sweep, observer: Observer
) -> None:
    # A job needs a file that submitit puts in place after sbatch, so Ctrl-C has to wait for that.
    with StopSignals() as signals:
        launcher.submit(jobs, sweep)
    observer.submitted(sweep)
    if signals.received:
        raise KeyboardInterrupt


def _wait_for_slurm(watch: SlurmWatch) -> None:
    watch.look()
    while not watch.is_over():
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        watch.look()
