"""The files of one run that `landscape run` manages."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from landscape.results import hdf5, segments
from landscape.results.files import replacing
from landscape.results.run import COMPLETE, FILE_NAME

JOB_NAME = "job.json"


@dataclass(frozen=True)
class RunFolder:
    """The names of the files in the folder at `path`."""

    path: Path

    @property
    def hash(self) -> str:
        """The end of the folder's name, which identifies the run whatever its label."""
        return self.path.name.rpartition("-")[2]

    @property
    def result(self) -> Path:
        """The HDF5 file, which exists once the run has ended."""
        return self.path / FILE_NAME

    @property
    def job(self) -> Path:
        """The resolved config, frozen when the run was planned."""
        return self.path / JOB_NAME

    @property
    def ticket(self) -> Path:
        """Which sweep has taken the run on."""
        return self.path / "ticket.json"

    @property
    def progress(self) -> Path:
        """The latest step and loss, for displays only."""
        return self.path / "progress.json"

    @property
    def traceback(self) -> Path:
        """Why the last attempt failed, local paths included."""
        return self.path / "error.txt"

    @property
    def checkpoint(self) -> Path:
        """The point to resume from; in a finished run, the final state."""
        return self.path / "checkpoint.pt"

    @property
    def next_losses(self) -> Path:
        """How training would have gone on from the checkpoint, for a resume to compare with."""
        return self.path / "next_losses.json"

    @property
    def tensorboard(self) -> Path:
        """The folder of event files that repeat the result's rows, if they were asked for."""
        return self.path / "tensorboard"

    def failure(self) -> str | None:
        """The first line of `traceback`, if the last attempt failed."""
        try:
            return self.traceback.read_bytes().decode(errors="replace").partition("\n")[0]
        except FileNotFoundError:
            return None

    def record_failure(self, report: str) -> None:
        """Keep `report` as the run's `traceback`."""
        # On a full disk this fails too, and then the caller's message is all that there is.
        with suppress(OSError), replacing(self.traceback) as file:
            file.write(report.encode(errors="replace"))

    def snapshot(self, step: int) -> Path:
        """The state before this step, if `snapshots.every` kept it."""
        return self.path / "snapshots" / f"{step}.pt"

    def snapshot_steps(self) -> list[int]:
        """The steps that have a snapshot, in order."""
        names = (file.stem for file in self.path.glob("snapshots/*.pt"))
        return sorted(int(name) for name in names if name.isdecimal())


def has_ended_well(result: Path) -> bool:
    """Whether the run has finished or diverged, so that there is nothing left to do."""
    if not segments.is_merged(result):
        return False
    with hdf5.opened(result) as file:
        return hdf5.read_header(file).status in COMPLETE


def check_place(result: Path, provenance: Mapping[str, Any]) -> None:
    """Refuse a result that lies in the folder of another run."""
    folder = RunFolder(result.absolute().parent)
    if result.name != FILE_NAME:
        return
    in_name = re.search(r"-seed\d+-([0-9a-f]{10})$", folder.path.name)
    planned = read_note(folder.job).get("provenance", {}).get("hash") or (in_name and in_name[1])
    if planned and planned != (found := provenance.get("hash", planned)):
        raise hdf5.ResultError(
            f"{result} belongs to another run: its hash is {found}, and its folder's {planned}. "
            f"Move it to the folder whose name ends in {found}"
        )


def read_note(path: Path) -> dict[str, Any]:
    """A small JSON file that only informs; empty if it is absent or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_note(path: Path, note: dict[str, Any], *, durable: bool = False) -> None:
    """Write a small JSON file in one piece. `durable` also guards against a power cut."""
    with replacing(path, durable=durable) as file:
        file.write(json.dumps(note, indent=1).encode())
