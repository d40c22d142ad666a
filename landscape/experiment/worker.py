"""What a launcher's worker does with one job."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import submitit
from filelock import Timeout

from landscape.errors import InputError
from landscape.experiment import own_code
from landscape.experiment.job_secrets import exported, reveal
from landscape.monitoring.queue import Sweep
from landscape.monitoring.squeue import is_in_grace_time
from landscape.monitoring.watch import SECONDS_FOR_A_LATE_FILE
from landscape.results.files import is_locked, lock_for
from landscape.results.folder import RunFolder, has_ended_well, read_note
from landscape.results.secrets import without_secrets
from landscape.training.signals import STOP_SIGNALS, TIME_LIMIT_SIGNAL, StopSignals

_SECONDS_BETWEEN_LOOKS = 0.2


@dataclass(frozen=True)
class WorkerTask:
    """What a launcher calls for each run. It is pickled, so it holds only paths and numbers."""

    folders: tuple[Path, ...]
    sweep: Sweep
    kind: str
    """`serial`, `local` or `slurm`."""
    threads: int | None = None
    gpus: int = 0
    """How many GPUs the workers of a local sweep share out."""
    asked_for_gpu: bool = False
    """Whether Slurm was asked for one, so that `device=auto` must not settle for a CPU."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Environment variables, for a worker on this machine."""

    def __call__(self, index: int) -> str | None:
        """Train the run in `folders[index]`. Returns why it failed, if it did."""
        folder = RunFolder(self.folders[index])
        if self.kind == "local":
            self._outlast_signals()
        with StopSignals(on_signal=self._stop_sweep) as signals, exported(self.secrets):
            try:
                failure = self._attempt(folder, self._stop_condition(signals))
            except Exception as error:  # joblib would kill the other workers for it
                from landscape.probing.recording.provenance import describe_error

                folder.record_failure(report := without_secrets(describe_error(error)))
                failure = report.splitlines()[0]
            if self.kind == "slurm":
                self._tell_slurm(folder, failure, signals)
        return failure

    def _tell_slurm(self, folder: RunFolder, failure: str | None, signals: StopSignals) -> None:
        """A return would tell Slurm that the job succeeded."""
        if signals.received and not failure and not has_ended_well(folder.result):
            if signals.received == signal.SIGTERM:
                _outlast_grace_time(signals)
            if signals.received == TIME_LIMIT_SIGNAL:
                signals.pass_on()
            raise SystemExit(128 + signals.received)
        self.sweep.withdraw_ticket(folder)
        if failure:
            raise SystemExit(f"{folder.path}: {failure}")

    def _outlast_signals(self) -> None:
        """A signal to the process group reaches idle workers too. One that died of it would take
        the pool down, before the others had saved their checkpoints."""

        def while_idle(number: int, frame: object) -> None:
            if not is_locked(self.sweep.path):  # the command has gone
                os._exit(128 + number)
            self.sweep.request_stop()

        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, while_idle)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)  # held back since it was started

    def _attempt(self, folder: RunFolder, should_stop: Callable[[], bool]) -> str | None:
        if should_stop():
            return None
        if not (job := self._read_job(folder)):
            return f"its {folder.job.name} was deleted or damaged while it was queued"
        # Imported here, so that the signals are already caught while torch loads.
        import torch

        from landscape.experiment import build, continuing, identity, sources, twins
        from landscape.training.attempt import BuiltRun, attempt

        config, provenance = job["config"], job["provenance"]
        sources.allow_local_imports(job["cwd"], job.get("study"))
        if "code" in provenance and self.kind != "serial":  # there, the planner has imported it
            provenance["code"] = _code_as_imported(self.sweep, own_code.own_targets(config))
        if threads := config["threads"] or self.threads or _slurm_cores(self.kind):
            torch.set_num_threads(threads)
        with self._own_device(config["device"]) as device:

            def setup(**changes: Any) -> BuiltRun:
                # The run is locked by now. On Slurm the ticket stays, as the job may be requeued.
                if self.kind != "slurm":
                    self.sweep.withdraw_ticket(folder)
                if self.asked_for_gpu and device != "cpu" and not torch.cuda.is_available():
                    raise InputError(
                        f"the job asked Slurm for a GPU, but torch {torch.__version__} finds no "
                        "CUDA device on its node; check the partition, the driver and torch's build"
                    )
                fingerprint = provenance["data"]["fingerprint"]
                return build.build_setup(reveal(job) | {"device": device} | changes, fingerprint)

            stored = identity.shareable(config, job.get("legacy_defaults", {}))

            def head_start() -> None:
                if twin := twins.find_twin(folder, config, provenance):  # it ended since the plan
                    twin.copy_to(folder)
                    self.sweep.withdraw_ticket(folder)
                else:
                    continuing.copy_shorter_run(folder, job, stored, device)

            return attempt(
                folder,
                setup,
                stored,
                provenance,
                should_stop,
                head_start,
                lambda: setup(seed=0).learner,
                to_tensorboard=config.get("tensorboard", False),
            )

    def _read_job(self, folder: RunFolder) -> dict[str, Any]:
        deadline = time.monotonic() + (SECONDS_FOR_A_LATE_FILE if self.kind == "slurm" else 0)
        while not (job := read_note(folder.job)) and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        return job

    @contextmanager
    def _own_device(self, device: str) -> Iterator[str]:
        """In a local sweep, the first GPU that no other worker holds."""
        with ExitStack() as held:
            slot = 0
            while self.gpus and device in ("auto", "cuda"):
                try:
                    held.enter_context(lock_for(self.sweep.path / f"slot{slot}").acquire(timeout=0))
                    device = f"cuda:{slot % self.gpus}"
                except Timeout:
                    slot += 1
            yield device

    def _stop_sweep(self) -> None:
        if self.kind != "slurm":  # there, a signal is meant for one job
            self.sweep.request_stop()

    def _stop_condition(self, signals: StopSignals) -> Callable[[], bool]:
        looked_at = -_SECONDS_BETWEEN_LOOKS

        def should_stop() -> bool:
            nonlocal looked_at
            if signals.received:
                return True
            if self.kind == "slurm" or time.monotonic() - looked_at < _SECONDS_BETWEEN_LOOKS:
                return False
            looked_at = time.monotonic()
            return self.sweep.stop_request.exists() or not is_locked(self.sweep.path)

        return should_stop


def _outlast_grace_time(signals: StopSignals) -> None:
    """Slurm does not requeue a pre-empted job that exits by itself, so wait for its next signal."""
    signals.received = None
    if is_in_grace_time(submitit.JobEnvironment().job_id):
        print("Pre-empted: the checkpoint is saved; waiting for Slurm to requeue", flush=True)
        while not signals.received:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    signals.received = signals.received or signal.SIGTERM


@cache
def _code_as_imported(sweep: Sweep, targets: tuple[str, ...]) -> dict[str, str]:
    """A worker imports a module once, so an edit during the sweep does not reach it."""
    return own_code.digests(targets)


def _slurm_cores(kind: str) -> int | None:
    cores = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_PER_GPU", "1")
    return int(cores) if kind == "slurm" else None
