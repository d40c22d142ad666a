"""Spread independent pieces of work over the machine's cores."""

import multiprocessing
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 8
_inherited: list[Callable[[], Any]] = []


def side_by_side(
    work: Callable[[Item], Result], items: Sequence[Item], fewest_per_worker: int
) -> list[Result]:
    """`work` of each item. Only the results are pickled."""
    workers = min(joblib.cpu_count(), _MOST_WORKERS, len(items) // fewest_per_worker)
    # Forked workers share the items in memory. Only Linux forks safely, and only without torch.
    if workers < 2 or sys.platform != "linux" or "torch" in sys.modules:
        return [work(item) for item in items]
    fork, calls = multiprocessing.get_context("fork"), [partial(work, item) for item in items]
    with ProcessPoolExecutor(workers, fork, _inherited.extend, (calls,)) as pool:
        at_once = max(1, fewest_per_worker // 4)
        return list(pool.map(_call_inherited, range(len(items)), chunksize=at_once))


def _call_inherited(index: int) -> Any:
    return _inherited[index]()
