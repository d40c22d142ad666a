"""Claims N10 to N12 and their figures, on runs whose numbers are chosen."""

import json

import numpy as np
import pytest
from pytest import approx

from landscape.cli.main import main
from tests.analysis import made_up
from tests.analysis.made_up import MEASURED, STEPS, findings, outcomes, table

RATES = (0.001, 0.01, 0.1)


def arm(experiment, model, norm, lr, seeds=range(3), **numbers):
    name = "resnet56" if experiment == "resnet" else "transformer"
    runs = [
        made_up.run(norm, seed, model=name, lr=lr, experiment=experiment, **numbers)
        for seed in seeds
    ]
    for run in runs:
        run.config["model"] |= model
        run.provenance["arm"] += json.dumps(model)
        object.__setattr__(
            run, "path", "-".join(map(str, [experiment, *model.values()])) / run.path
        )
    return runs


def resnets(slow_bn_only=0.3):
    def net(norm, lr, skips, zero_gamma=False, **numbers):
        return arm("resnet", {"skips": skips, "zero_gamma": zero_gamma}, norm, lr, **numbers)

    return [
        *net("batch", 0.025, True, accuracy=0.5, loss=2),
        *net("batch", 0.025, True, True, loss=np.where(np.arange(STEPS) < STEPS / 5, 1.5, 9)),
        *net("batch", 0.025, False, accuracy=0.2),
        *net("batch", 0.0025, False, accuracy=slow_bn_only),
        *(run for lr in (0.025, 0.0025) for run in net("none", lr, True, status="diverged")),
        *(run for lr in (0.025, 0.0025) for run in net("none", lr, False, accuracy=0.1)),
    ]


def grid(norm, *results):
    """For each rate, an accuracy, or None for a run that diverged."""
    numbers = [{"accuracy": a} if a else {"status": "diverged"} for a in results]
    pairs = zip(RATES, numbers, strict=False)
    return [run for lr, given in pairs for run in arm("transformer_rates", {}, norm, lr, **given)]


def padded(status="finished"):
    def net(norm, padding, loss, change, **numbers):
        numbers["test"] = table([0, STEPS], loss=np.array([5, loss]), accuracy=0.5)
        numbers["batch_dependence"] = table(MEASURED, "BatchDependence", change=change)
        return arm("transformer_padding", {"padding": padding}, norm, 0.003, **numbers)

    return [
        *net("layer", "excluded", 2.0, 0),
        *net("batch", "excluded", 2.1, 0.2),
        *net("batch", "included", 2.4, 0.3, status=status),
    ]


def estimates(claim, runs):
    return [outcome.interval[0] for outcome in outcomes(claim, runs)]


def verdict(claim, runs):
    (finding,) = findings(claim, runs)
    return finding.verdict


def test_the_full_resnet_is_set_against_every_other_at_either_rate():
    assert estimates("N10", resnets())[:6] == approx([0.3, 0.4, 0.4, 0.2, 0.4, 0.4])
    assert verdict("N10", resnets()) == "holds"
    assert outcomes("N10", resnets(slow_bn_only=0.6))[3].verdict == "fails"
    assert estimates("N14", resnets())[:2] == approx([0.1, 0.75])


@pytest.mark.parametrize(
    ("layer", "plain", "ratio", "expected", "note"),
    [
        ((0.3, 0.3, 0.14), (0.3, None, None), 10, "holds", ""),
        ((0.3, 0.1, 0.1), (0.1, 0.3, 0.3), 0.01, "fails", "top rate"),
        ((0.3, 0.3, 0.1), (0.3, 0.3, None), 1, "inconclusive", ""),
        ((0.3, 0.3, 0.1), (0.1, None, None), np.nan, "inconclusive", "no rate"),
        ((0.3, 0.3, 0.3), (0.3, 0.3), np.nan, "inconclusive", "different values of optimizer.lr"),
    ],
)
def test_the_largest_usable_rate(layer, plain, ratio, expected, note):
    outcome = outcomes("N11", grid("layer", *layer) + grid("none", *plain))[1]
    assert (outcome.interval[0], outcome.verdict) == (approx(ratio, nan_ok=True), expected)
    assert note in " ".join(outcome.notes)


def test_a_rate_that_barely_beats_chance_does_not_decide():
    runs = grid("layer", 0.4, 0.19, 0.1) + grid("none", 0.4, 0.1, None)
    assert (estimates("N11", runs), verdict("N11", runs)) == (
        approx([1, 10, 0.4, 0.4]),
        "inconclusive",
    )


def test_a_seed_that_lacks_one_rate_is_not_counted():
    outcome = outcomes("N11", grid("layer", 0.4, 0.4, 0.4) + grid("none", 0.4, 0.4, 0.1)[:-1])[0]
    assert (list(outcome.values), outcome.verdict) == ([0, 1], "inconclusive")


def test_batch_mates_and_padding_are_tested_apart():
    assert estimates("N12", padded())[:4] == approx([0.2, 0.4, 0.1, 0.3])
    assert (verdict("N12", padded()), verdict("N12", padded("diverged"))) == (
        "holds",
        "inconclusive",
    )


def test_the_figures_draw_with_diverged_and_dead_arms(tmp_path):
    rates = grid("layer", 0.3, 0.3, 0.1) + grid("none", 0.3, None, None)
    made_up.save(resnets() + rates + padded("diverged"), tmp_path / "runs")
    names = {"skips_and_bn", "transformer_rates", "batch_mates"}
    only = [f"--only={name}" for name in names]
    assert main(["figures", str(tmp_path / "runs"), f"--out={tmp_path}", *only]) == 0
    assert {file.stem for file in tmp_path.glob("*.png")} == names
