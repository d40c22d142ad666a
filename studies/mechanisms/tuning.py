"""The rule that picks an arm's learning rate from its tuning runs."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from trials import LEARNED, Trial

from landscape.errors import InputError


def best_rate(trials: Sequence[Trial], struck: Collection[float] = ()) -> float:
    """Of the rates at which every seed learned, the one with the highest mean speed.

    A tie goes to the lower rate. One at an end of the grid is refused, as the best may lie beyond.
    The rates in `struck` are known to fail in other seeds.
    """
    by_rate = defaultdict(list)
    for trial in trials:
        by_rate[trial.lr].append(trial)
    grid = sorted(by_rate)
    usable = [rate for rate in grid if all(trial.outcome == LEARNED for trial in by_rate[rate])]
    usable = [rate for rate in usable if rate not in struck]
    if not usable:
        raise InputError("at no rate did every seed learn")
    best = max(usable, key=lambda rate: np.mean([trial.speed for trial in by_rate[rate]]))
    if best in (grid[0], grid[-1]):
        end = "lowest" if best == grid[0] else "highest"
        raise InputError(f"its best rate, {best:g}, is the grid's {end}")
    return best
