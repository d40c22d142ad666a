"""Start planned runs: in this process, in joblib's workers, or on Slurm."""

import shutil
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import joblib
import torch
from joblib.externals.loky.backend import resource_tracker as loky_resource_tracker
from joblib.externals.loky.process_executor import TerminatedWorkerError

from landscape.errors import InputError
from landscape.experiment import sbatch, slurm
from landscape.experiment.job_secrets import exported
from landscape.experiment.planning import PlannedRun
from landscape.experiment.worker import WorkerTask
from landscape.monitoring.queue import Sweep
from landscape.training.signals import STOP_SIGNALS

_KINDS = {"BasicLauncher": "serial", "JoblibLauncher": "local", "SlurmLauncher": "slurm"}


class WorkerKilledError(RuntimeError):
    """A local worker died, and took the whole pool down."""


@dataclass(frozen=True)
class Launcher:
    """Where a sweep's runs train. Hydra's launchers lend their settings, and are never called."""

    settings: dict[str, Any]
    """`hydra.launcher`, resolved."""

    @property
    def kind(self) -> str:
        """`serial`, `local` or `slurm`."""
        name = self.settings["_target_"].rpartition(".")[2]
        if name not in _KINDS:
            raise InputError(f"{name} is not supported; use launcher=serial, local or slurm")
        return _KINDS[name]

    def check(self, runs_dir: Path, configs: Sequence[dict[str, Any]]) -> None:
        """Refuse settings with which these runs could not start."""
        if self.kind == "local" and self.settings["n_jobs"] == 0:
            raise InputError("hydra.launcher.n_jobs must be 1 or more, or -1 for every core or GPU")
        if self.kind == "slurm":
            if not shutil.which("sbatch"):
                raise InputError("launcher=slurm needs Slurm's sbatch, which is not on the PATH")
            if self.settings["nodes"] != 1 or self.settings["tasks_per_node"] != 1:
                raise InputError("a run is one process: keep nodes and tasks_per_node at 1")
            if "%" in str(runs_dir):
                raise InputError(f"Slurm reads % as a pattern, so it cannot log to {runs_dir}")
            if self.settings["submitit_folder"]:
                raise InputError("submitit_folder is fixed; logs go to RUNS/.sweeps/*/logs")
            slurm.for_runs(self.settings, configs)

    def run(self, jobs: Sequence[PlannedRun], sweep: Sweep, planned: int) -> dict[Path, str]:
        """Run the jobs to their end on this machine, and return why each one that failed did.

        `planned` counts the sweep's finished runs too, so that a sweep which is typed again
        divides the threads as it did before, and so gives the same bits.
        """
        settings, threads, gpus = dict(self.settings), None, 0
        if self.kind == "local":
            gpus = torch.cuda.device_count() if jobs[0].config["device"] != "cpu" else 0
            wanted = settings["n_jobs"]
            processes = gpus if gpus and wanted == -1 else joblib.effective_n_jobs(wanted)
            threads = max(1, joblib.cpu_count() // min(processes, planned))
            # At 1, joblib uses this process, and a run that crashed would take the sweep with it.
            settings["n_jobs"] = min(processes, planned, max(2, len(jobs)))
        folders = tuple(job.folder.path for job in jobs)
        task = WorkerTask(folders, sweep, self.kind, threads, gpus, secrets=_secrets_of(jobs))
        is_local = self.kind == "local"
        reasons = _in_processes(task, settings) if is_local else map(task, range(len(jobs)))
        return {path: why for path, why in zip(task.folders, reasons, strict=True) if why}

    def submit(self, jobs: Sequence[PlannedRun], sweep: Sweep) -> None:
        """Hand the jobs to Slurm as one array, and return at once."""
        settings = slurm.for_sweep(slurm.for_runs(self.settings, [j.config for j in jobs]), sweep)
        folders = tuple(job.folder.path for job in jobs)
        task = WorkerTask(folders, sweep, self.kind, asked_for_gpu=slurm.asks_for_gpu(settings))
        try:
            # The task is pickled to disk, so secrets go by the environment, which sbatch passes on.
            with slurm.outside_any_allocation(), exported(_secrets_of(jobs)):
                sbatch.submit(task, settings)
        except (RuntimeError, ValueError) as error:
            reason = str(error).strip()
            if task.asked_for_gpu and not slurm.asks_for_gpu(self.settings):
                reason += "\nEach job asked for one GPU; to train without, pass device=cpu"
            raise InputError(f"Slurm did not take the sweep: {reason}") from error


def _secrets_of(jobs: Sequence[PlannedRun]) -> dict[str, str]:
    return {name: secret for job in jobs for name, secret in job.secrets.items()}


@contextmanager
def _signals_held_back() -> Iterator[None]:
    """Workers inherit this thread's mask, so Ctrl-C cannot kill one that is still starting.

    This process gets its signals all the same, through the display's thread.
    """
    for tracker in (resource_tracker, loky_resource_tracker):
        tracker.ensure_running()  # if it started later, it would clear the mask
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _in_processes(task: WorkerTask, settings: dict[str, Any]) -> list[str | None]:
    """`settings` are those of Hydra's joblib launcher, which has some numbers as text."""
    options = {
        key: int(value) if isinstance(value, str) and value.isdecimal() else value
        for key, value in settings.items()
        if key != "_target_"
    }
    pool = joblib.Parallel(**options | {"backend": "loky"})
    try:
        with _signals_held_back():
            return pool(map(joblib.delayed(task), range(len(task.folders))))
    except TerminatedWorkerError as error:
        raise WorkerKilledError from error
