"""A number that failed a check is no result."""

from pathlib import Path

import numpy as np
import pytest
import torch

from landscape import MismatchWarning, measure, plot
from landscape.analysis import Claim, Setup, Test, group_arms, judge, level, share
from landscape.analysis.statistics import Series
from landscape.analysis.summary import summarise
from landscape.metrics import (
    AngularUpdate,
    BetaSmoothness,
    EigenSurface,
    Eigenvectors,
    HessianTrace,
    LossLandscape,
    Sharpness,
    Stability,
)
from landscape.results import RunWriter
from landscape.results.run import read_run
from tests.defaults.loops import hessian_of, regression, track

SHARPNESS = {"sharp": Sharpness(tol=1e-6)}
ARM = Setup("Nets", varies=("label",)).arm({"label": "A"})
MEDIAN = Series("sharp", "largest").median


def largest(seed=0):
    return torch.linalg.eigvalsh(hessian_of(regression(seed)[1]))[-1].item()


def seeds(penalties, metrics=SHARPNESS, steps=3):
    return [
        track(
            metrics,
            steps,
            seed,
            penalty=penalty,
            path=f"runs/{seed}.h5",
            config={"label": "A", "seed": seed},
        )
        for seed, penalty in enumerate(penalties)
    ]


def outcome_of(quantity, runs):
    (finding,) = judge(
        Claim("X", "", [Test("", quantity, below=5, needs_learning=False)]), group_arms(runs)
    )
    return finding.outcomes[0]


@pytest.mark.parametrize("reuse_step", [False, True])
def test_rows_are_withheld_from_a_failed_check_until_it_passes(reuse_step):
    metrics = SHARPNESS | {"angle": AngularUpdate()}
    run = track(metrics, 8, penalty=lambda step: 5 * (4 <= step < 7), reuse_step=reuse_step)
    failed = (run["sharp"].step >= 4) & (run["sharp"].step < 7)
    np.testing.assert_allclose(run["sharp"]["largest"], np.where(failed, np.nan, largest()))
    np.testing.assert_allclose(
        run["sharp"]["unchecked.largest"], np.where(failed, largest(), np.nan)
    )
    assert run["sharp"].withheld().tolist() == failed.tolist()
    assert np.isfinite(run["angle"]["angle"]).all()  # it never calls loss_fn
    assert run.status == "finished" and "at step 4, the loop's gradient" in run.warnings[0]


def test_a_metric_that_ran_before_the_mismatch_showed_is_withheld_too():
    metrics = {"first": lambda probe: probe.loss_at({}), "second": LossLandscape()}
    run = track(metrics, 4, penalty=lambda step: 5 * (step == 3))  # no check is due at 3
    assert np.isnan(run["first"]["value"]).tolist() == [False, False, False, True]


def test_check_loss_false_measures_loss_fn_as_it_is():
    run = track(SHARPNESS, 2, penalty=lambda step: 5, check_loss=False, reuse_step=True)
    np.testing.assert_allclose(run["sharp"]["largest"], largest())
    assert not run.warnings and run["sharp"].attrs["check_loss"] is False


def test_a_wrong_second_derivative_withholds_the_curvature_alone():
    class Cut(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.slope = 3 * x.detach() ** 2
            return x**3

        @staticmethod
        def backward(ctx, gradient):
            return gradient * ctx.slope

    model, batch = regression()
    metrics = {
        "sharp": Sharpness(method="exact"),
        "trace": HessianTrace(method="exact"),
        "loss": lambda probe: probe.loss,
    }
    with pytest.warns(MismatchWarning, match="products differ"):
        found = measure(model, lambda m, b: Cut.apply(m(b)).square().mean(), [batch], metrics)
    assert np.isnan([found["sharp"]["largest"], found["trace"]["value"]]).all()
    assert np.isfinite([found["sharp"]["unchecked"]["largest"], found["loss"]["value"]]).all()
    plot(found)


@pytest.mark.parametrize(
    ("metric", "field"),
    [
        (Sharpness(max_products=2), "largest"),
        (Sharpness(max_products=1, top=2), "top"),
        (Stability(max_products=2), "ratio"),
        (Eigenvectors(max_products=2), "vector.weight"),
        (EigenSurface(max_products=1, points=3), "loss"),
    ],
)
def test_an_eigenvalue_that_did_not_converge_is_nan(metric, field):
    run = track({"found": metric})
    assert np.isnan(run["found"][field]).all() and not run["found"]["converged"].any()
    assert np.isfinite(run["found"][f"unchecked.{field}"]).all()
    assert "did not reach tol" in run.warnings[0]


def test_withheld_values_fill_no_table_figure_or_verdict(cli):
    runs = seeds([lambda step: 5] * 3, SHARPNESS | {"band": LossLandscape(), "b": BetaSmoothness()})
    for quantity in (level(MEDIAN, ARM), share(lambda run: MEDIAN(run) < 5, ARM)):
        assert outcome_of(quantity, runs).verdict == "inconclusive"
    status, table = cli("table", "runs")
    assert status == 0 and "9 of 9 rows of sharp failed" in table
    assert np.isnan(summarise(group_arms(runs))[0].rows[0].cells["sharp: largest"].estimate)
    status, output = cli("report", "runs")
    assert status == 0, output[-600:]


def test_the_other_steps_and_seeds_still_count():
    runs = seeds([lambda step: 0, lambda step: 5 * (step == 1), lambda step: 0, lambda step: 5])
    outcome = outcome_of(level(MEDIAN, ARM), runs)
    assert outcome.values == pytest.approx({seed: largest(seed) for seed in range(3)})
    assert outcome.verdict == "holds" and "Left out, seed 3" in " ".join(outcome.notes)
    cell = summarise(group_arms(runs))[0].rows[0].cells["sharp: largest"]
    assert cell.estimate == pytest.approx(np.mean([largest(seed) for seed in range(3)]))
    raw = outcome_of(level(lambda run: max(run["sharp"]["largest"]), ARM), runs)
    assert set(raw.values) == {0, 2}


def of_an_earlier_release(warning, converged=(True, True, True)):
    writer = RunWriter(Path("old.h5"), {"label": "A", "seed": 0}, {})
    for step, flag in enumerate(converged):
        writer.add("sharp", step, {"largest": 2.0, "converged": flag}, {"metric": "Sharpness"})
        writer.add("beta", step, {"beta": 3.0}, {"metric": "BetaSmoothness"})
    if warning:
        writer.warn(warning)
    writer.finish("finished")
    return read_run("old.h5")


@pytest.mark.parametrize(
    ("warning", "converged", "sharp", "beta"),
    [
        ("at step 1, the loop's gradient differs by 35% from", [1, 1, 1], [0, 1, 1], [0, 1, 1]),
        ("the Hessian's products differ by 45% from", [1, 1, 1], [1, 1, 1], [0, 0, 0]),
        (None, [1, 0, 1], [0, 1, 0], [0, 0, 0]),
        ("ModeGap found no normaliser", [1, 1, 1], [0, 0, 0], [0, 0, 0]),
    ],
)
def test_an_earlier_release_s_file_opens_whole_and_is_judged_as_today(
    warning, converged, sharp, beta
):
    stored = of_an_earlier_release(warning, list(map(bool, converged)))
    assert stored["sharp"]["largest"].tolist() == [2, 2, 2]
    (run,) = group_arms([stored])[0].runs
    assert np.isnan(run["sharp"]["largest"]).tolist() == list(map(bool, sharp))
    assert np.isnan(run["beta"]["beta"]).tolist() == list(map(bool, beta))
    assert any("left out" in text for text in run.warnings) == any(sharp)
