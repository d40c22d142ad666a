"""The rule that picks an arm's learning rate from its tuning runs."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from scores import speed

from landscape.analysis.statistics import failure_to_learn
from landscape.errors import InputError
from landscape.results import Run


def best_rate(runs: Sequence[Run], struck: Collection[float] = ()) -> float:
    """Of the rates at which every seed learned, the one with the highest mean speed.

    A tie goes to the lower rate. One at an end of the grid is refused, as the best may lie beyond.
    The rates in `struck` are known to fail in other seeds.
    """
    by_rate = defaultdict(list)
    for run in runs:
        by_rate[run.config["optimizer"]["lr"]].append(run)
    grid = sorted(by_rate)
    usable = [rate for rate in grid if not any(map(failure_to_learn, by_rate[rate]))]
    usable = [rate for rate in usable if rate not in struck]
    if not usable:
        raise InputError("at no rate did every seed learn")
    best = max(usable, key=lambda rate: np.mean([speed(run) for run in by_rate[rate]]))
    if best in (grid[0], grid[-1]):
        end = "lowest" if best == grid[0] else "highest"
        raise InputError(f"its best rate, {best:g}, is the grid's {end}")
    return best
