"""Whether a run is waiting in a sweep, on this machine or in Slurm."""

import os
import re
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
        script = self._script()
        return script.name.split("_")[0] if script else None

    def slurm_cluster(self) -> str | None:
        """Where `--clusters` sent the sweep: the one that sbatch named, or else its choices."""
        if cluster := read_note(self.path / "slurm.json").get("cluster"):
            return str(cluster)
        with suppress(OSError):
            text = script.read_text(errors="replace") if (script := self._script()) else ""
            if option := re.search(r"^#SBATCH --clusters?=(\S+)", text, re.MULTILINE):
                return option[1]
        return None

    def note_slurm_cluster(self, cluster: str) -> None:
        write_note(self.path / "slurm.json", {"cluster": cluster})

    def _script(self) -> Path | None:
        return next(self.logs.glob("[0-9]*_submission.sh"), None)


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
    submitted = {s: (job, s.slurm_cluster()) for s in sweeps if (job := s.slurm_job())}
    users = {sweep.path.stat().st_uid for sweep in submitted}
    clusters = {cluster for _, cluster in submitted.values()}
    answers = {cluster: _jobs_of(users, cluster) for cluster in clusters}
    queued: dict[RunFolder, str | None] = {}
    for folder, (sweep, index) in tickets.items():
        if sweep in submitted:
            job, cluster = submitted[sweep]
            in_slurm, doubt = answers[cluster]
            if doubt or in_slurm & {job, f"{job}_{index}"}:
                queued[folder] = doubt
        elif sweep in alive:
            queued[folder] = None
    return queued


def _sweep_named(name: object, folder: RunFolder) -> Sweep:
    runs_dir = Path(os.path.normpath(folder.path.absolute() / "../.."))
    return Sweep(sweeps_folder(runs_dir) / str(name))


def is_in_grace_time(job: str) -> bool:
    """Whether Slurm has chosen the job for pre-emption, and not yet acted. Also if it won't say."""
    try:
        state, preempted_at = _squeue(f"--jobs={job}", "--states=all", "--Format=State,PreemptTime")
    except (OSError, ValueError):
        return True
    return state == "RUNNING" and preempted_at[0].isdigit()


def _jobs_of(users: set[int], cluster: str | None) -> tuple[set[str], str | None]:
    """The ids of these users' jobs, or why they are unknown."""
    if not shutil.which("squeue"):  # the runs may have been copied off the cluster
        return set(), None
    options = ["--all", "--array", "--format=%i", f"--user={','.join(map(str, users))}"]
    try:
        return set(_squeue(*options, *(["-M", cluster] if cluster else []))), None
    except OSError as error:
        return set(), f"squeue failed ({error}); if the job is gone, delete the run's ticket.json"


def _squeue(*options: str) -> list[str]:
    """The words of the answer."""
    defaults = ("SQUEUE_", "SLURM_CLUSTERS", "SLURM_TIME_FORMAT")  # they hide jobs, or reword it
    try:
        answer = subprocess.run(
            ["squeue", "--noheader", *options],
            env={key: value for key, value in os.environ.items() if not key.startswith(defaults)},
            capture_output=True,
            text=True,
            timeout=_SECONDS_FOR_SLURM_TO_ANSWER,
        )
    except subprocess.TimeoutExpired:
        raise OSError("no answer") from None
    if answer.returncode:
        raise OSError(answer.stderr.strip().rpartition("\n")[2])
    return answer.stdout.split()
