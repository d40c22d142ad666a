"""Time two things in turn, so that a machine's changing speed falls on both alike."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

WARM_UP = 3  # measurements; the first ones are all checked
Timed = Callable[[], float]
"""Does the work once, and returns the seconds that count."""


def seconds(work: Callable[[], object]) -> float:
    _wait_for_gpu()
    start = time.perf_counter()
    work()
    _wait_for_gpu()
    return time.perf_counter() - start


@dataclass(frozen=True)
class Comparison:
    first: list[float]
    second: list[float]

    def __str__(self) -> str:
        ratios = sorted(a / b for a, b in zip(self.first, self.second, strict=True))
        low, _, high = statistics.quantiles(ratios, method="inclusive")
        times = (f"{statistics.median(side) * 1e3:,.1f}" for side in (self.first, self.second))
        return f"{statistics.median(ratios):.2f}× ({low:.2f} to {high:.2f}); {' / '.join(times)} ms"


def compare(first: Timed, second: Timed, budget: float, warm_up: bool = True) -> Comparison:
    """At least three rounds, and more until `budget` seconds are spent."""
    if warm_up:
        first(), second()
    result, start = Comparison([], []), time.perf_counter()
    while len(result.first) < 3 or time.perf_counter() - start < budget:
        result.first.append(first())
        result.second.append(second())
    return result


def report(work: str, outcome: object) -> None:
    print(f"{work:61} {outcome}", flush=True)


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
