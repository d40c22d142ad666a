"""One metric, with when and on what it is measured."""

import dataclasses
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

from landscape.memory import is_out_of_memory
from landscape.probing.probe import Probe
from landscape.results.rows import check_name
from landscape.results.writer import as_json

Metric = Callable[[Probe], Any]
"""Returns a number, an array, or a dict of them.

To see the next step too, it yields its row once, gets that step's probe back, and returns the
completed row. If no step follows, the yielded row is stored.
"""

_OUT_OF_MEMORY = (
    "it ran out of memory. The model and the optimiser are as the step left them. Measure it on a "
    "smaller batch, with Measure(metric, batch='fixed') and fixed_batch=, give it fewer layers=, "
    "or leave it out"
)


class MetricError(RuntimeError):
    """A metric raised, or returned what cannot be stored."""

    result: Any = None
    """From `landscape.measure`: what the other metrics gave."""

    def __init__(self, name: str, step: int, reason: str) -> None:
        super().__init__(name, step, reason)
        self.name, self.step, self.reason = name, step, reason

    def __str__(self) -> str:
        return f"metric {self.name!r} failed at step {self.step}: {self.reason}"

    @classmethod
    def caused_by(cls, error: Exception, name: str, step: int) -> "MetricError":
        reason = f"{type(error).__name__}: {error}"
        if is_out_of_memory(error):
            # The traceback's frames would hold on to the tensors that filled the memory.
            traceback.clear_frames(error.__traceback__)
            reason = f"{_OUT_OF_MEMORY} ({reason:.200})"
        elif "Sharding propagation" in reason or "DTensor" in reason:
            reason = f"it cannot work on the shards of fully_shard ({reason:.300})"
        failure = cls(name, step, reason)
        failure.__cause__ = error
        return failure


@dataclass(frozen=True)
class Measure:
    """A metric with its own interval, in `train` or `eval` mode, or on another batch: the
    `fixed` one, or all the `data`.
    """

    metric: Metric
    every: int | None = None
    mode: str | None = None
    batch: str = "step"

    def __post_init__(self) -> None:
        if isinstance(self.metric, type) or not callable(self.metric):
            raise ValueError(f"a metric is a function or a callable object, not {self.metric!r}")
        if self.every is not None:
            check_interval(self.every)
        if self.mode not in (None, "train", "eval"):
            raise ValueError(f"mode must be 'train' or 'eval', not {self.mode!r}")
        if self.batch not in ("step", "fixed", "data"):
            raise ValueError(f"batch must be 'step', 'fixed' or 'data', not {self.batch!r:.40}")

    def settings(self) -> dict[str, Any]:
        """A dataclass's fields, or a partial function's keywords, as they are recorded."""
        metric: Any = self.metric
        settings = {}
        if isinstance(metric, partial):
            settings, metric = metric.keywords, metric.func
        elif dataclasses.is_dataclass(metric):
            fields = (field for field in dataclasses.fields(metric) if field.init)
            settings = {field.name: getattr(metric, field.name) for field in fields}
        name = getattr(metric, "__name__", type(metric).__name__)
        return as_json({**settings, "metric": name, "batch": self.batch})


def check_interval(every: Any) -> None:
    """Raise unless `every` is a number of steps."""
    if isinstance(every, bool) or not isinstance(every, Integral) or int(every) < 1:
        raise ValueError(f"every must be a whole number of steps, 1 or more, not {every!r}")


def as_measures(metrics: Mapping[str, Metric | Measure]) -> dict[str, Measure]:
    """A user's `metrics`, checked, and each as a `Measure`."""
    if not isinstance(metrics, Mapping):
        raise TypeError("metrics must be a dict, such as {'sharpness': Sharpness()}")
    for name in metrics:
        check_name(name, "a metric")
    return {n: m if isinstance(m, Measure) else Measure(m) for n, m in metrics.items()}


def is_built_in(metric: Metric) -> bool:
    """Whether it is one of ours, which use nothing but their probe."""
    return type(metric).__module__.startswith("landscape.metrics.")


def may_read_gradient(measures: Mapping[str, Measure]) -> bool:
    """False if each of the metrics says that it needs no gradient at w."""
    return any(getattr(each.metric, "reads_gradient", True) for each in measures.values())


def may_change_weights(measures: Mapping[str, Measure]) -> bool:
    """Whether one of the metrics is a user's, which could write into `probe.params`."""
    return not all(is_built_in(each.metric) for each in measures.values())
