"""What a sweep tells whoever launched it."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from landscape.monitoring.queue import Sweep
from landscape.monitoring.state import RunState

log = logging.getLogger(__name__)


class Observer:
    """This one only logs. The command line's shows progress."""

    def starting(self, to_do: int, skipped: Sequence[RunState]) -> None:
        """The sweep has taken on `to_do` runs, and leaves the `skipped` ones alone."""
        self.note(f"Runs to do: {to_do}; skipped: {len(skipped)}")

    def note(self, text: str, run: Path | None = None) -> None:
        """A remark on the sweep, or on the `run` in this folder."""
        log.info("%s", f"{run} {text}" if run else text)

    def warn(self, text: str, run: Path) -> None:
        """A doubt about the `run` in this folder."""
        log.warning("%s: %s", run, text)

    def submitted(self, sweep: Sweep) -> None:
        """Slurm has taken the sweep."""
        job_id, cluster = sweep.slurm_job(), sweep.slurm_cluster()
        cancel = f"scancel -M {cluster} {job_id}" if cluster else f"scancel {job_id}"
        self.note(
            f"Submitted as Slurm job {job_id}, with logs in {sweep.logs}\n"
            f"Ctrl-C stops watching, and the jobs go on. To stop them: {cancel}"
        )

    def watching(self, look: Callable[[], Sequence[RunState]]) -> AbstractContextManager[None]:
        """Open while the runs are under way. `look` gives their present states."""
        return nullcontext()
