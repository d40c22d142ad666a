import math

import numpy as np
import pytest

from landscape.paper_figures.claims import textbook_statistics


class Scored(dict):
    """As much of a run as a test accuracy needs."""

    def __init__(self, batch, accuracy, status="finished"):
        super().__init__(
            train={"accuracy": np.array([accuracy]), "step": np.array([0])},
            test={"accuracy": [accuracy]},
        )
        self.status, self.config = status, {"train": {"batch_size": batch}}
        self.provenance = {"data": {"chance": 0.1}}


def test_grids_score_a_diverged_run_as_chance():
    runs = [Scored(32, 0.9), Scored(2, 0.95, "diverged"), Scored(8, 0.7)]
    assert textbook_statistics.small_batch_cost(runs) == pytest.approx(0.9 - (0.1 + 0.7) / 2)
    assert textbook_statistics.accuracy_range(runs) == pytest.approx(0.8)
    assert "1 of its runs diverged" in textbook_statistics.accuracy_range(runs).note
    assert math.isnan(textbook_statistics.small_batch_cost(runs[:1]))


def test_a_dead_net_does_not_count_as_robust():
    runs = [Scored(32, 0.1), Scored(2, 0.1)]
    assert math.isnan(textbook_statistics.small_batch_cost(runs))
    assert math.isnan(textbook_statistics.accuracy_range(runs))


def test_units_that_drift_apart_do_not_cancel():
    table = {
        "channel_mean": np.array([[[0.0, 1]], [[2, -1]]]),
        "channel_variance": np.array([[[1.0, 4]], [[9, 4]]]),
    }
    assert textbook_statistics.drift(table, "mean").tolist() == [0, 2]
    assert textbook_statistics.drift(table, "deviation").tolist() == [0, 1]


def test_each_gap_reads_its_own_steps():
    def table(step, **fields):
        return type("Table", (dict,), {"step": np.array(step)})(
            {name: np.array(values, dtype=float) for name, values in fields.items()}
        )

    gaps = table(
        [0, 4, 12, 16, 80, 99],
        train_loss=[1, 1, 1, 1, 1, 1],
        eval_loss=[9, 3, 5, 9, 2, 4],
        recomputed_loss=[9, 0.5, 0.9, 9, 1.5, math.nan],
    )
    run = Scored(1, 1)
    run.config = {"train": {"steps": 100}}
    run |= {"mode_gap": gaps, "shifted_mode_gap": gaps}
    run["test"] = table([0, 80, 100], loss=[9, 4, 5])
    assert textbook_statistics.stale_gap(run, shifted=False) == 3
    assert textbook_statistics.share_left(run, shifted=False) == pytest.approx(0.1)
    assert textbook_statistics.share_left(run, shifted=True) == 0.5
    assert textbook_statistics.generalisation_gap(run) == 1.5
