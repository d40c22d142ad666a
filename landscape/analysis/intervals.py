"""Intervals over seeds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

CONFIDENCE = 0.95


class Interval(NamedTuple):
    """Numbers, or arrays of one shape."""

    estimate: Any
    low: Any
    high: Any


def t_interval(samples: ArrayLike, *, log: bool = False) -> Interval:
    """The mean over the first axis ± t · s / √n; with `log`, the same on the log scale.

    One sample has no interval, so its ends are NaN. No sample is left out: a NaN spreads.
    """
    values = np.asarray(samples, dtype=float)
    count = len(values)
    with np.errstate(all="ignore"):
        values = np.log(values) if log else values
        mean = values.mean(axis=0)
        spread = values.std(axis=0, ddof=1) if count > 1 else np.nan
        half = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * spread / np.sqrt(count)
        ends = (mean, mean - half, mean + half)
        return Interval(*(map(np.exp, ends) if log else ends))


def binomial_interval(successes: int, count: int) -> Interval:
    """The share of successes, with Clopper and Pearson's exact interval."""
    tail, failures = (1 - CONFIDENCE) / 2, count - successes
    low = betaincinv(successes, failures + 1, tail) if successes else 0.0
    high = betaincinv(successes + 1, failures, 1 - tail) if failures else 1.0
    return Interval(successes / count, low, high)
