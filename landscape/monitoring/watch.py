"""Follow the runs of a sweep by their folders, and ask Slurm as seldom as will do."""

import os
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from landscape.monitoring.queue import SlurmAnswers, Sweep, ask_slurm, queued_among
from landscape.monitoring.state import RunState, states_below, states_of
from landscape.results.folder import RunFolder
from landscape.results.run import COMPLETE

SECONDS_FOR_A_LATE_FILE = 20.0  # NFS can show a file well after another node has written it
_SECONDS_BETWEEN_QUERIES = (15.0, 120.0)  # at first, and at most
_SECONDS_THAT_AN_ANSWER_HOLDS = 60.0


class FolderWatch:
    """The states of whichever runs are at or below `root`, those that appear later included."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._answers: SlurmAnswers = {}
        self._asked_at = time.monotonic()

    def look(self) -> list[RunState]:
        """The present states."""
        return states_below(self._root, self._ask_sparingly)

    def _ask_sparingly(self, sweeps: Collection[Sweep]) -> SlurmAnswers:
        is_stale = time.monotonic() - self._asked_at >= _SECONDS_THAT_AN_ANSWER_HOLDS
        if is_stale or not self._answers.keys() >= set(sweeps):
            self._answers, self._asked_at = ask_slurm(sweeps), time.monotonic()
        return self._answers


class Watch:
    """The states of these result files. One that is complete is not read again."""

    def __init__(self, results: Sequence[Path]) -> None:
        self._results = results
        self._states: dict[Path, RunState] = {}

    def latest(self) -> list[RunState]:
        """The states as of the last look."""
        return list(self._states.values())

    def look(self) -> list[RunState]:
        """The present states."""
        return self._read(queued=None)

    def _read(self, queued: Mapping[RunFolder, str | None] | None) -> list[RunState]:
        known = self._states
        unsettled = [r for r in self._results if r not in known or known[r].status not in COMPLETE]
        self._states = known | dict(zip(unsettled, states_of(unsettled, queued), strict=True))
        return self.latest()


class SlurmWatch(Watch):
    """For runs that were submitted just now. Only a job that dies needs Slurm to tell of it."""

    def __init__(self, results: Sequence[Path]) -> None:
        super().__init__(results)
        self._folders = [RunFolder(result.parent) for result in results]
        self._left_at: dict[RunFolder, float] = {}
        self._asked_at, self._interval = time.monotonic(), _SECONDS_BETWEEN_QUERIES[0]

    def look(self) -> list[RunState]:
        if time.monotonic() - self._asked_at >= self._interval:
            self._ask_slurm()
        expected = self._expected()
        for folder in self._left_at.keys() & expected:
            with suppress(OSError):
                os.scandir(folder.path).close()  # NFS then drops what it remembers of the folder
        before = self.latest()
        states = self._read(dict.fromkeys(expected))
        changes = {(old.status, new.status) for old, new in zip(before, states, strict=False)}
        if ("running", "queued") in changes:  # requeued or cancelled: worth asking soon
            self._interval = _SECONDS_BETWEEN_QUERIES[0]
        return states

    def is_over(self) -> bool:
        """Whether, at the last look, no run could still change."""
        expected = self._expected()
        return not any(
            state.status in ("queued", "running")
            or (state.status == "unreadable" and folder in expected)  # perhaps only half shown
            for folder, state in zip(self._folders, self.latest(), strict=True)
        )

    def _ask_slurm(self) -> None:
        queued = queued_among(self._folders)
        now = self._asked_at = time.monotonic()
        self._left_at = {f: self._left_at.get(f, now) for f in self._folders if f not in queued}
        self._interval = min(2 * self._interval, _SECONDS_BETWEEN_QUERIES[1])

    def _expected(self) -> set[RunFolder]:
        """The runs that Slurm has, or has had so lately that their files may yet appear."""
        now = time.monotonic()
        return {
            folder
            for folder in self._folders
            if now - self._left_at.get(folder, now) < SECONDS_FOR_A_LATE_FILE
        }
