"""Where a run's time goes."""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

_STEPS_TO_TIME = 5  # the first is slow, while torch warms up


class Costs:
    """The time that training, the tracker and each metric take.

    A pass that several metrics share counts for the first of them to ask for it.
    """

    def __init__(self, intervals: Mapping[str, int]) -> None:
        self._intervals = intervals
        self._seconds: dict[str, float] = defaultdict(float)
        self._measurements: Counter[str] = Counter()
        self._own_seconds = 0.0
        self._first_steps: list[float] = []
        self._started: float | None = None
        self._last_training = 0.0

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Around all that the tracker does for a measurement."""
        start = _now()
        try:
            yield
        finally:
            self._own_seconds += _now() - start

    @contextmanager
    def metric(self, name: str, is_new_row: bool) -> Iterator[None]:
        start = _now()
        try:
            yield
        finally:
            self._seconds[name] += _now() - start
            self._measurements[name] += is_new_row

    def end_step(self) -> None:
        if not self.can_forecast:
            training = self._training_seconds()
            self._first_steps.append(training - self._last_training)
            self._last_training = training

    @property
    def can_forecast(self) -> bool:
        return len(self._first_steps) >= _STEPS_TO_TIME

    def shares(self) -> dict[str, float]:
        """Of a long run's time, for each metric that has been measured."""
        if not self._first_steps:
            return {}
        per_step = {
            name: self._seconds[name] / count / self._intervals[name]
            for name, count in self._measurements.items()
            if count
        }
        whole = statistics.median_low(self._first_steps) + sum(per_step.values())
        return {name: seconds / whole for name, seconds in per_step.items()}

    def seconds(self) -> dict[str, Any]:
        """`tracker` is the copies and checks; `training` is all else since the first step."""
        return {
            "training": self._training_seconds(),
            "tracker": self._own_seconds - sum(self._seconds.values()),
            "metrics": dict(self._seconds),
        }

    def start(self) -> None:
        self._started = self._started or time.perf_counter()

    def _training_seconds(self) -> float:
        return time.perf_counter() - self._started - self._own_seconds if self._started else 0


def _now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()
