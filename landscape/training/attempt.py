"""One attempt at a run: begin or resume it, and leave its folder telling what happened."""

import errno
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from filelock import BaseFileLock, Timeout

from landscape.errors import InputError
from landscape.probing import Measure, Row, Tracker
from landscape.probing.recording.provenance import describe_error, without_paths
from landscape.results import RunWriter, segments
from landscape.results.files import lock_for
from landscape.results.folder import RunFolder, has_ended_well
from landscape.results.run import read_run
from landscape.results.secrets import without_secrets
from landscape.training import checkpoint
from landscape.training.dashboard import is_behind, log_ended_run, tensorboard_log
from landscape.training.device import uses_tf32
from landscape.training.learner import Learner
from landscape.training.loop import Timetable, train
from landscape.training.replay import check_first_steps, describe_network
from landscape.training.resuming import note_next_losses, reason_to_restart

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
    at_seed_0: Callable[[], Learner] | None = None,
    to_tensorboard: bool = False,
) -> str | None:
    """Returns why the run failed, if it did. Waits while another process holds the run.

    `head_start` may put rows and a checkpoint into the folder of a run that has not begun, or
    even a whole result.
    `at_seed_0` builds the arm's learner, by which runs of the user's code are told apart.
    """
    lock = lock_for(folder.result)
    while not lock.is_locked:
        if should_stop():
            return None
        # A requeued job can start before its predecessor has written its checkpoint.
        with suppress(Timeout):
            lock.acquire()
    try:
        if head_start and not segments.sources_of(folder.result):
            head_start()
        if has_ended_well(folder.result):
            if to_tensorboard and is_behind(folder):
                log_ended_run(folder)
            return None
        folder.traceback.unlink(missing_ok=True)
        state, found = _resume_point(folder, build, provenance.get("code", {}))
        if "code" in provenance and at_seed_0 and not state:
            with suppress(Exception):  # the run itself will say what is wrong
                found["network"] = describe_network(at_seed_0, provenance["code"])
        start = state["step"] if state else 0
        # Before the run is built and seeded, since an import may draw random numbers.
        with tensorboard_log(folder, start) if to_tensorboard else nullcontext() as on_row:
            setup = build()
            if state:
                checkpoint.restore(state, setup.learner)
            del state
            _run(folder, setup, start, config, {**provenance, **found}, should_stop, lock, on_row)
    except (Exception, SystemExit) as error:  # a user's sys.exit must not end the sweep
        return _record_failure(folder, error, config, provenance, lock)
    finally:
        lock.release(force=True)
    return None


def _run(
    folder: RunFolder,
    setup: BuiltRun,
    start: int,
    config: Mapping[str, Any],
    provenance: Mapping[str, Any],
    should_stop: Callable[[], bool],
    lock: BaseFileLock,
    on_row: Callable[[Row], None] | None,
) -> None:
    learner = setup.learner
    with Tracker(
        learner.model,
        learner.optimizer,
        learner.loss,
        setup.metrics,
        every=setup.measure_every,
        path=folder.result,
        on_row=on_row,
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
    if status != "diverged":
        note_next_losses(folder, learner, tracker.next_step, is_over=status == "finished")


def _resume_point(
    folder: RunFolder, build: Callable[[], BuiltRun], code: Mapping[str, str]
) -> tuple[dict[str, Any] | None, dict[str, Any]]:
    """The checkpoint to go on from, if there is one, and what to add to the provenance."""
    found = {}
    if folder.checkpoint.exists() and segments.sources_of(folder.result):
        state = checkpoint.read(folder.checkpoint)
        stored = read_run(folder.result, ["train"])
        # If rows before the checkpoint were deleted, going on from it would leave a gap.
        if "train" in stored and (stored["train"].step < state["step"]).sum() == state["step"]:
            check_first_steps(lambda: build().learner, stored, code)
            reason = code and reason_to_restart(
                lambda: build().learner, state, stored, folder, code
            )
            if not reason:
                return state, {}
            found["restarted"] = reason
    folder.checkpoint.unlink(missing_ok=True)
    folder.next_losses.unlink(missing_ok=True)
    return None, found


def _record_failure(
    folder: RunFolder,
    error: BaseException,
    config: Mapping[str, Any],
    provenance: Mapping[str, Any],
    lock: BaseFileLock,
) -> str:
    report = without_secrets(describe_error(error))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        advice = "what was stored is whole, and the run resumes once there is room"
        report = f"the disk is full ({error.strerror}); {advice}\n{report}"
    folder.record_failure(report)
    with suppress(OSError, InputError):
        if not segments.sources_of(folder.result):  # it failed before it had a tracker
            writer = RunWriter(folder.result, config, provenance, lock=lock)
            writer.finish("failed", without_paths(report))
    return report.splitlines()[0]
