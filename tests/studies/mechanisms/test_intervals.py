"""Do the study's two intervals cover the truth as often as they say?"""

import math

import numpy as np
import pytest
from scipy import stats

from tests.studies.mechanisms.loading import load

intervals = load("intervals").intervals


def test_fiellers_bounds_are_where_a_paired_t_test_starts_to_reject():
    a, b = np.array([0.05, 0.08, 0.04, 0.07, 0.03]), np.array([0.11, 0.13, 0.08, 0.09, 0.12])
    estimate, *bounds = intervals.ratio_of_means(a, b)
    assert estimate == pytest.approx(27 / 53)
    assert bounds[0] < estimate < bounds[1]
    assert [stats.ttest_1samp(a - r * b, 0).pvalue for r in bounds] == pytest.approx([0.05] * 2)
    assert intervals.ratio_of_means(b, b) == (1, 1, 1)
    assert intervals.ratio_of_means(0 * b, b) == (0, 0, 0)
    assert intervals.ratio_of_means(a, b - 0.1)[1:] == (-math.inf, math.inf)


@pytest.mark.parametrize(("share", "noise"), [(0.2, 0.01), (0.9, 0.03), (1.5, 0.06)])
def test_the_share_is_covered_with_five_seeds_however_noisy_the_gap(share, noise):
    rng = np.random.default_rng(0)
    of_the_seed = rng.normal(0, 0.02, (1000, 5))
    plain, bn, arm = (
        mean + of_the_seed + rng.normal(0, spread * noise, (1000, 5))
        for mean, spread in ((0.5, 1), (0.6, 0.5), (0.5 + 0.1 * share, 0.8))
    )
    _, low, high = np.transpose(list(map(intervals.ratio_of_means, arm - plain, bn - plain)))
    assert 0.93 < np.mean((low < share) & (share < high)) < 0.98


@pytest.mark.parametrize(("pearson", "arms"), [(0, 13), (-0.6, 10), (0.9, 13), (0.9, 6)])
def test_the_rank_correlation_is_covered_with_few_arms(pearson, arms):
    draws = np.random.default_rng(0).multivariate_normal(
        [0, 0], [[1, pearson], [pearson, 1]], (500, arms)
    )
    truth = 6 / math.pi * math.asin(pearson / 2)
    _, low, high = np.transpose([intervals.rank_correlation(*sample.T) for sample in draws])
    assert 0.92 < np.mean((low < truth) & (truth < high)) < 0.995


def test_the_rank_correlation_is_spearmans_and_needs_arms_that_differ():
    x, y = [1, 2, 3, 40, 50, 60, 60], [2, 1, 4, 3, 7, 5, 6]
    assert intervals.rank_correlation(x, y).estimate == pytest.approx(stats.spearmanr(x, y)[0])
    assert intervals.rank_correlation(range(6), range(6)).low < 0.5
    assert math.isnan(intervals.rank_correlation(x[:5], y[:5]).estimate)
    assert math.isnan(intervals.rank_correlation([1] * 7, y).estimate)
