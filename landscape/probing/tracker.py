"""Measure a training loop without changing it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from os import PathLike
from pathlib import Path
from types import TracebackType
from typing import Any

from filelock import BaseFileLock
from torch import Tensor, nn
from torch.optim import Optimizer

from landscape.errors import InputError
from landscape.probing import provenance as origin
from landscape.probing.measure import Measure, Metric, check_spacing
from landscape.probing.recorder import Recorder
from landscape.probing.subject import LossFunction, Subject
from landscape.probing.watch import StepWatch
from landscape.results import RunWriter, open_run
from landscape.results.rows import check_name

_MOST_UNWRITTEN_ROWS = 2000
_MOST_UNWRITTEN_SECONDS = 10


class Tracker:
    """Measures `metrics` every so many steps of a loop, and stores them in an HDF5 file.

        with Tracker(model, optimizer, loss_fn, metrics, every=50, path="run.h5") as tracker:
            for batch in loader:
                with tracker.step(batch):
                    optimizer.zero_grad()
                    loss_fn(model, batch).backward()
                    optimizer.step()

    Args:
        loss_fn: `loss_fn(model, batch)` is the loss that the loop trains.
        metrics: By the name of their group in the file. `Measure` gives one its own options.
        resume_at: Continue the file from this step, dropping later rows. Without it, an
            existing file is refused.
        fixed_batch: The batch for metrics with `Measure(..., batch="fixed")`.
        config, provenance: Stored with the result. Figures pool the files whose configs differ
            in `seed` alone, and use `label` in legends.
        flush_seconds: The least time between writes. At 0, each measurement is on disk at once.
        reuse_step: Saves one pass. It is your promise that the block zeroes the gradients and
            calls `loss_fn(model, batch).backward()`, uncompiled and unscaled.
        lock: The path's lock, for a caller that holds it already.
    """

    def __init__(
        self,
        model: nn.Module,
        optimizer: Optimizer | Sequence[Optimizer],
        loss_fn: LossFunction,
        metrics: Mapping[str, Metric | Measure],
        every: int = 1,
        path: str | PathLike[str] = "run.h5",
        *,
        resume_at: int | None = None,
        fixed_batch: Any = None,
        config: Mapping[str, Any] | None = None,
        provenance: Mapping[str, Any] | None = None,
        flush_seconds: float = 0,
        reuse_step: bool = False,
        lock: BaseFileLock | None = None,
    ) -> None:
        check_spacing(every)
        path = Path(path).expanduser().absolute()
        if resume_at is not None:
            _check_resumable(path, resume_at)
        self._subject = Subject(model, optimizer, loss_fn)
        measures = _as_measures(metrics, fixed_batch)
        self._spacings = {name: measure.every or every for name, measure in measures.items()}
        environment = origin.describe_environment(next(model.parameters()).device)
        self._writer = RunWriter(
            path,
            config or {},
            environment | {**(provenance or {})},
            resume_at=resume_at,
            lock=lock,
            settings={name: measure.settings() for name, measure in measures.items()},
        )
        self._recorder = Recorder(self._writer, measures, fixed_batch)
        self.path, self._reuse_step = path, reuse_step
        self.next_step = resume_at or 0
        self._log_step = self.next_step
        self._logged_on_device: list[tuple[str, int, dict[str, Any]]] = []
        self._flush_seconds, self._flushed_at = flush_seconds, time.monotonic()
        self._in_step = self._closed = False
        self._measured_modes: dict[nn.Module, bool] = {}

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            self.close()
        elif isinstance(error, Exception):
            self.close("failed", origin.without_paths(origin.describe_error(error)))
        else:  # Ctrl-C or an exit
            self.suspend()

    @contextmanager
    def step(self, *microbatches: Any) -> Iterator[None]:
        """Wrap one update, from its first forward pass to `optimizer.step()`."""
        self._check_between_steps(microbatches)
        step = self._log_step = self.next_step
        due = [name for name, every in self._spacings.items() if step % every == 0]
        self.peek(*microbatches)
        watch = StepWatch(self._subject, step, microbatches, self._reuse_step) if due else None
        self._in_step = True
        try:
            if watch is None:
                yield
            else:
                with watch.watching():
                    yield
        finally:
            self._in_step = False
        self.next_step += 1
        if watch is not None:
            probe = watch.probe_after()
            self._measured_modes = probe.objective.modules.modes_by_module()
            self._recorder.measure(probe, due)
        self._flush_after(self._flush_seconds if due else _MOST_UNWRITTEN_SECONDS)

    def peek(self, *microbatches: Any) -> None:
        """Show the next step's batch to the metrics that wait for it, without taking the step.

        `step` does this itself. Call it before a checkpoint or the end, to complete their rows.
        """
        self._check_between_steps(microbatches)
        if self._recorder.is_waiting:
            watch = StepWatch(self._subject, self.next_step, microbatches)
            # A loop that has just validated may call model.train() only inside its block.
            self._recorder.show_next_step(watch.probe_before(self._measured_modes))
            self._flush_after(self._flush_seconds)

    def log(self, group: str, /, step: int | None = None, **values: Any) -> None:
        """Store the loop's own numbers, by default at the step that is running or just ran."""
        self._check_open()
        if self._recorder.is_running:
            return  # from a loss function, at a probe point
        if group in self._spacings:
            raise InputError(f"{group!r} is a metric's name; log to another group")
        step = self._log_step if step is None else step
        if self._logged_on_device or any(map(_is_on_device, values.values())):
            # Reading them now would make the host wait for the GPU at every step.
            kept = {
                k: v.detach().clone() if isinstance(v, Tensor) else v for k, v in values.items()
            }
            self._logged_on_device.append((group, step, kept))
        else:
            self._add_logged(group, step, values)

    def flush(self) -> None:
        """Put every complete row on disk. Call it before saving a checkpoint of your own."""
        self._check_open()
        self._fetch_logged()
        self._writer.flush()
        self._flushed_at = time.monotonic()

    def close(self, status: str = "finished", error: str | None = None) -> None:
        """End the run as `finished`, `diverged` or `failed`, and merge it into one file."""
        if status not in ("finished", "diverged", "failed"):
            raise InputError(f"status must be finished, diverged or failed, not {status!r}")
        if not self._closed:
            self._store_the_rest()
            self._writer.finish(status, error)

    def suspend(self) -> None:
        """Stop, and leave the run `interrupted`, to be continued with `resume_at`."""
        if not self._closed:
            self._store_the_rest()
            self._writer.suspend()

    def _store_the_rest(self) -> None:
        self._closed = True
        try:
            self._fetch_logged()
            self._recorder.stop_waiting()
        except Exception as error:
            self._writer.finish("failed", origin.without_paths(origin.describe_error(error)))
            raise

    def _flush_after(self, seconds: float) -> None:
        rows = self._writer.unwritten_rows + len(self._logged_on_device)
        if rows >= _MOST_UNWRITTEN_ROWS or time.monotonic() - self._flushed_at >= seconds:
            self.flush()

    def _fetch_logged(self) -> None:
        logged, self._logged_on_device = self._logged_on_device, []
        for entry in logged:
            self._add_logged(*entry)

    def _add_logged(self, group: str, step: int, values: dict[str, Any]) -> None:
        try:
            self._writer.add(group, step, values)
        except ValueError as error:
            raise InputError(f"cannot log {group!r} at step {step}: {error}") from None

    def _check_open(self) -> None:
        if self._closed:
            raise InputError("this tracker is closed")

    def _check_between_steps(self, microbatches: Sequence[Any]) -> None:
        self._check_open()
        if self._in_step:
            raise InputError("steps cannot be nested; pass all microbatches to one tracker.step")
        if not microbatches:
            raise InputError("pass the step's batch, as loss_fn takes it")


def _check_resumable(path: Path, step: Any) -> None:
    if not isinstance(step, Integral) or int(step) < 0:
        raise InputError(f"resume_at must be a step, 0 or more, not {step!r}")
    if step == 0 and path.is_file() and open_run(path, groups=[]).complete:
        raise FileExistsError(
            f"{path} holds a finished result, and resume_at=0 would replace all of it: choose "
            "another path, or delete it"
        )


def _as_measures(metrics: Mapping[str, Metric | Measure], fixed_batch: Any) -> dict[str, Measure]:
    if not isinstance(metrics, Mapping):
        raise TypeError("metrics must be a dict, such as {'beta': BetaSmoothness()}")
    measures = {n: m if isinstance(m, Measure) else Measure(m) for n, m in metrics.items()}
    for name, measure in measures.items():
        check_name(name, "a metric")
        if measure.batch == "fixed" and fixed_batch is None:
            raise InputError(f"{name!r} is measured on the fixed batch, so pass fixed_batch=")
    return measures


def _is_on_device(value: Any) -> bool:
    return isinstance(value, Tensor) and value.device.type != "cpu"
