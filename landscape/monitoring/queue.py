"""Whether a run is waiting in a sweep, on this machine or in Slurm."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from landscape.monitoring.squeue import jobs_of
from landscape.results.files import is_locked
from landscape.results.folder import RunFolder, read_note, write_note


@dataclass(frozen=True)
class Sweep:
    """The folder of one `landscape run`, which holds `lock_for(path)` for as long as it lives."""

    path: Path

    @property
    def logs(self) -> Path:
        """Where submitit and Slurm write."""
        return self.path / "logs"

    @property
    def stop_request(self) -> Path:
        """Exists once the sweep's local workers should checkpoint and stop."""
        return self.path / "stop"

    def request_stop(self) -> None:
        """Tell the local workers to checkpoint and stop."""
        with suppress(OSError):  # this runs in signal handlers, which must not raise
            self.stop_request.touch()

    def issue_ticket(self, folder: RunFolder, index: int) -> None:
        """Take the run on, as this task of the sweep's job array."""
        write_note(folder.ticket, {"sweep": self.path.name, "index": index})

    def has_ticket(self, folder: RunFolder) -> bool:
        """Whether this sweep has taken the run on."""
        return read_note(folder.ticket).get("sweep") == self.path.name

    def withdraw_ticket(self, folder: RunFolder) -> None:
        """Let go of the run."""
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
        """Remember the cluster that sbatch named."""
        write_note(self.path / "slurm.json", {"cluster": cluster})

    def _script(self) -> Path | None:
        return next(self.logs.glob("[0-9]*_submission.sh"), None)


def sweeps_folder(runs_dir: Path) -> Path:
    """Where each `landscape run` into `runs_dir` has its folder."""
    return runs_dir / ".sweeps"


SlurmAnswers = Mapping[Sweep, tuple[set[str], str | None]]
"""For each sweep, the ids of the jobs that its cluster has, or why they are unknown."""


def ask_slurm(sweeps: Collection[Sweep]) -> SlurmAnswers:
    """One call of squeue for each cluster that these submitted sweeps went to."""
    users = {sweep.path.stat().st_uid for sweep in sweeps}
    clusters = {sweep: sweep.slurm_cluster() for sweep in sweeps}
    answers = {cluster: jobs_of(users, cluster) for cluster in set(clusters.values())}
    return {sweep: answers[cluster] for sweep, cluster in clusters.items()}


def queued_among(
    folders: Iterable[RunFolder], ask: Callable[[Collection[Sweep]], SlurmAnswers] = ask_slurm
) -> dict[RunFolder, str | None]:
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
    answers = ask(submitted)
    queued: dict[RunFolder, str | None] = {}
    for folder, (sweep, index) in tickets.items():
        if job := submitted.get(sweep):
            in_slurm, doubt = answers[sweep]
            if doubt or in_slurm & {job, f"{job}_{index}"}:
                queued[folder] = doubt
        elif sweep in alive:
            queued[folder] = None
    return queued


def _sweep_named(name: object, folder: RunFolder) -> Sweep:
    runs_dir = Path(os.path.normpath(folder.path.absolute() / "../.."))
    return Sweep(sweeps_folder(runs_dir) / str(name))
