"""Two intervals that a mean over seeds cannot give."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from landscape.analysis import Interval

FEWEST_ARMS = 6
_UPPER_QUANTILE = 0.975


def ratio_of_means(numerators: ArrayLike, denominators: ArrayLike) -> Interval:
    """mean a ÷ mean b for paired samples, with Fieller's 95% interval: each r for which a t-test
    cannot tell a − r·b from 0. Where one cannot tell b itself from 0, there are no bounds.
    """
    a, b = np.asarray(numerators, dtype=float), np.asarray(denominators, dtype=float)
    count = len(a)
    ratio = a.mean() / b.mean() if b.mean() else math.nan
    if count < 2 or not math.isfinite(ratio):
        return Interval(ratio, -math.inf, math.inf)
    # With e = a − ratio·b and r = ratio + d, the bounds solve (d · mean b)² = t² var(e − d·b) / n.
    t_squared = stdtrit(count - 1, _UPPER_QUANTILE) ** 2
    (ee, eb), (_, bb) = t_squared * np.cov(a - ratio * b, b) / count
    if (leading := b.mean() ** 2 - bb) <= 0:
        return Interval(ratio, -math.inf, math.inf)
    root = math.sqrt(eb**2 + leading * ee)
    return Interval(ratio, ratio + (-eb - root) / leading, ratio + (-eb + root) / leading)


def rank_correlation(x: ArrayLike, y: ArrayLike) -> Interval:
    """Spearman's ρ, with a 95% interval on Fisher's scale, of variance (1 + ρ²/2) / (n − 3)."""
    ranks = np.array([_ranks(x), _ranks(y)])
    count = ranks.shape[1]
    if count < FEWEST_ARMS or not np.ptp(ranks, axis=1).all():
        return Interval(math.nan, math.nan, math.nan)
    rho = float(np.corrcoef(ranks)[0, 1])
    # A perfect order would get an interval of no width, so it counts as one with a pair swapped.
    most = 1 - 12 / (count**3 - count)
    centre = math.atanh(np.clip(rho, -most, most))
    half = ndtri(_UPPER_QUANTILE) * math.sqrt((1 + rho**2 / 2) / (count - 3))
    return Interval(rho, min(rho, math.tanh(centre - half)), max(rho, math.tanh(centre + half)))


def _ranks(values: ArrayLike) -> np.ndarray:
    """Up to a factor and a shift, which a correlation ignores. Ties share their mean rank."""
    return np.sign(np.subtract.outer(values, values)).sum(axis=1)
