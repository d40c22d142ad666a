"""Whether a run is waiting in a sweep, on this machine or in Slurm."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from landscape.results.files import is_locked
from landscape.results.folder import RunFolder, read_note, write_note

_SECONDS_FOR_SLURM_TO_ANSWER = 30


@dataclass(frozen=True)
class Sweep:
    """The folder of one `landscape run`, which holds `lock_for(path)` for as long as it lives."""

    path: Path

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def stop_request(self) -> Path:
        """Exists once the sweep's local workers should checkpoint and stop."""
        return self.path / "stop"

    def request_stop(self) -> None:
        with suppress(OSError):  # this runs in signal handlers, which must not raise
            self.stop_request.touch()

    def issue_ticket(self, folder: RunFolder, index: int) -> None:
        write_note(folder.ticket, {"sweep": self.path.name, "index": index})

    def has_ticket(self, folder: RunFolder) -> bool:
        return read_note(folder.ticket).get("sweep") == self.path.name

    def withdraw_ticket(self, folder: RunFolder) -> None:
        if self.has_ticket(folder):  # a later sweep may have taken the run on
            folder.ticket.unlink(missing_ok=True)

    def slurm_job(self) -> str | None:
        """The id that Slurm gave the sweep. submitit names its script after it."""
        script = next(self.logs.glob("[0-9]*_submission.sh"), None)
        return script.name.split("_")[0] if script else None


def sweeps_folder(runs_dir: Path) -> Path:
    return runs_dir / ".sweeps"


def queued_among(folders: Iterable[RunFolder]) -> dict[RunFolder, str | None]:
    """The runs that a live sweep has taken on, each with a remark if that is only assumed."""
    tickets = {
        folder: (_sweep_named(ticket["sweep"], folder), ticket.get("index"))
        for folder in folders
        if "sweep" in (ticket := read_note(folder.ticket))
    }
    sweeps = {sweep for sweep, _ in tickets.values()}
    # In the order that a sweep passes through, so that one which moves on meanwhile is not missed.
    alive = {sweep for sweep in sweeps if is_locked(sweep.path)}
    submitted = {sweep: job for sweep in sweeps if (job := sweep.slurm_job())}
    in_slurm, doubt = _ask_slurm({sweep.path.stat().st_uid for sweep in submitted})
    queued: dict[RunFolder, str | None] = {}
    for folder, (sweep, index) in tickets.items():
        if job := submitted.get(sweep):
            if doubt or in_slurm & {job, f"{job}_{index}"}:
                queued[folder] = doubt
        elif sweep in alive:
            queued[folder] = None
    return queued


def _sweep_named(name: object, folder: RunFolder) -> Sweep:
    runs_dir = Path(os.path.normpath(folder.path.absolute() / "../.."))
    return Sweep(sweeps_folder(runs_dir) / str(name))


def _ask_slurm(users: set[int]) -> tuple[set[str], str | None]:
    """The ids of these users' jobs, or why they are unknown."""
    if not users or not shutil.which("squeue"):  # the runs may have been copied off the cluster
        return set(), None
    command = ["squeue", "--noheader", "--all", "--array", "--format=%i"]
    try:
        answer = subprocess.run(
            [*command, f"--user={','.join(map(str, users))}"],
            # A default such as SQUEUE_PARTITION would hide jobs.
            env={key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")},
            capture_output=True,
            text=True,
            timeout=_SECONDS_FOR_SLURM_TO_ANSWER,
        )
        if not answer.returncode:
            return set(answer.stdout.split()), None
        reason = answer.stderr.strip().rpartition("\n")[2]
    except subprocess.TimeoutExpired:
        reason = "no answer"
    return set(), f"squeue failed ({reason}); if the job is gone, delete the run's ticket.json"
