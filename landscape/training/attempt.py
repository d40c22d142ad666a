"""One attempt at a run: begin or resume it, and leave its folder telling what happened."""

import errno
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from filelock import BaseFileLock, Timeout

from landscape.errors import InputError
from landscape.probing import Measure, Tracker
from landscape.probing.provenance import describe_error, without_paths
from landscape.results import RunWriter, segments
from landscape.results.files import lock_for
from landscape.results.folder import RunFolder
from landscape.results.run import read_run
from landscape.results.state import has_ended_well
from landscape.training import checkpoint
from landscape.training.device import uses_tf32
from landscape.training.learner import Learner
from landscape.training.loop import Timetable, train
from landscape.training.replay import check_first_steps

_FLUSH_SECONDS = 5  # checkpoints make the run safe; this only keeps readers up to date


@dataclass(frozen=True)
class BuiltRun:
    """A run's config, built into objects."""

    learner: Learner
    metrics: Mapping[str, Measure]
    measure_every: int
    timetable: Timetable


def attempt(
    folder: RunFolder,
    build: Callable[[], BuiltRun],
    config: Mapping[str, Any],
    provenance: Mapping[str, Any],
    should_stop: Callable[[], bool],
    head_start: Callable[[], None] | None = None,
) -> str | None:
    """Returns why the run failed, if it did. Waits while another process holds the run.

    `head_start` may put rows and a checkpoint into the folder of a run that has not begun.
    """
    lock = lock_for(folder.result)
    while not lock.is_locked:
        if should_stop():
            return None
        # A requeued job can start before its predecessor has written its checkpoint.
        with suppress(Timeout):
            lock.acquire()
    try:
        if not has_ended_well(folder.result):
            folder.traceback.unlink(missing_ok=True)
            if head_start and not segments.sources_of(folder.result):
                head_start()
            _run(folder, build, config, provenance, should_stop, lock)
    except (Exception, SystemExit) as error:  # a user's sys.exit must not end the sweep
        return _record_failure(folder, error, config, provenance, lock)
    finally:
        lock.release(force=True)
    return None


def _run(
    folder: RunFolder,
    build: Callable[[], BuiltRun],
    config: Mapping[str, Any],
    provenance: Mapping[str, Any],
    should_stop: Callable[[], bool],
    lock: BaseFileLock,
) -> None:
    if state := _resume_point(folder):
        stored = read_run(folder.result, ["train"])
        check_first_steps(lambda: build().learner, stored, provenance.get("code", {}))
    setup = build()
    learner = setup.learner
    start = checkpoint.restore(state, learner) if state else 0
    del state
    with Tracker(
        learner.model,
        learner.optimizer,
        learner.loss,
        setup.metrics,
        every=setup.measure_every,
        path=folder.result,
        resume_at=start,
        fixed_batch=learner.batches.fixed(),
        data=learner.batches.fresh,
        config=config,
        provenance={**provenance, "tf32": uses_tf32(learner.device)},
        flush_seconds=_FLUSH_SECONDS,
        reuse_step=not learner.compiled,
        quiet=True,
        lock=lock,
    ) as tracker:
        status = train(learner, tracker, setup.timetable, folder, should_stop)
        if status == "interrupted":
            tracker.suspend()
        else:
            tracker.close(status)
            folder.progress.unlink(missing_ok=True)


def _resume_point(folder: RunFolder) -> dict[str, Any] | None:
    """The checkpoint to go on from, if there is one."""
    if folder.checkpoint.exists() and segments.sources_of(folder.result):
        state = checkpoint.read(folder.checkpoint)
        stored = read_run(folder.result, ["train"])
        if "train" in stored and (stored["train"].step < state["step"]).sum() == state["step"]:
            return state
    # If rows before the checkpoint were deleted, going on from it would leave a gap.
    folder.checkpoint.unlink(missing_ok=True)
    return None


def _record_failure(
    folder: RunFolder,
    error: BaseException,
    config: Mapping[str, Any],
    provenance: Mapping[str, Any],
    lock: BaseFileLock,
) -> str:
    report = describe_error(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        advice = "what was stored is whole, and the run resumes once there is room"
        report = f"the disk is full ({error.strerror}); {advice}\n{report}"
    folder.record_failure(report)
    with suppress(OSError, InputError):
        if not segments.sources_of(folder.result):  # it failed before it had a tracker
            writer = RunWriter(folder.result, config, provenance, lock=lock)
            writer.finish("failed", without_paths(report))
    return report.splitlines()[0]


Setup = BuiltRun  # the released name
