"""Whether a run is waiting in a sweep, on this machine or in Slurm."""

import getpass
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from landscape.errors import InputError
from landscape.results.files import is_locked
from landscape.results.folder import RunFolder, read_note, write_note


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

    def issue_ticket(self, folder: RunFolder, index: int) -> None:
        write_note(folder.ticket, {"sweep": self.path.name, "index": index}, durable=True)

    def slurm_job(self) -> str | None:
        """The id that Slurm gave the sweep. submitit names its script after it."""
        script = next(self.logs.glob("[0-9]*_submission.sh"), None)
        return script.name.split("_")[0] if script else None


def sweeps_folder(runs_dir: Path) -> Path:
    return runs_dir / ".sweeps"


class Queue:
    """One look at what is waiting. Slurm is asked at most once."""

    def holds(self, folder: RunFolder) -> bool:
        if not (ticket := read_note(folder.ticket)):
            return False
        sweep = Sweep(sweeps_folder(folder.path.absolute().parent.parent) / ticket["sweep"])
        if (job := sweep.slurm_job()) is None:
            return is_locked(sweep.path)
        return not self._slurm_jobs.isdisjoint({job, f"{job}_{ticket['index']}"})

    @cached_property
    def _slurm_jobs(self) -> set[str]:
        if not shutil.which("squeue"):
            return set()  # the runs were copied off the cluster
        command = ["squeue", "--noheader", "--all", "--array", "--format=%i"]
        answer = subprocess.run(
            [*command, f"--user={getpass.getuser()}"], capture_output=True, text=True
        )
        if answer.returncode:
            raise SlurmError(f"squeue cannot tell which runs are queued: {answer.stderr.strip()}")
        return set(answer.stdout.split())


class SlurmError(InputError):
    """Slurm did not answer, so it is unknown whether a run is still queued."""
