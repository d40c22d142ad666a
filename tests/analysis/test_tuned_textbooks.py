"""The textbook claims with a learning rate for each arm, on runs whose numbers are chosen."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from landscape.analysis import group_arms
from landscape.analysis.statistics import largest_good_rate
from landscape.paper_figures.claims.tuning import FASTEST_RATES
from landscape.report.drawing import FigureJob, sheet_of
from landscape.report.gallery import find_scripts
from tests.analysis import made_up
from tests.analysis.made_up import MEASURED, STEPS, findings, table

MLP = {"name": "mlp", "norm_at": "before", "dropout": 0}


def arm(experiment, norm, lr, config=None, scale="workstation", **numbers):
    config = config or {}
    runs = []
    for seed in range(3):
        run = made_up.run(norm, seed, lr=lr, experiment=experiment, scale=scale, **numbers)
        for group, keys in config.items():
            run.config[group] |= keys
        run.provenance["arm"] += json.dumps([config, scale])
        runs.append(replace(run, tables={n: run[n] for n in {"train", "test", *numbers} & {*run}}))
    return runs


def judged(claim, runs):
    """The leading verdict, and the estimates of the tests that decide it."""
    finding = findings(claim, runs)[0]
    return finding.verdict, [o.interval.estimate for o in finding.outcomes if o.test.decides]


def drawn(name, runs):
    script = find_scripts()[name]
    comparison = script.all_setups[0].comparisons(group_arms(runs))[0]
    axes = sheet_of(FigureJob(script, comparison, "Made up")).figure.axes
    assert all(ax.has_data() for ax in axes)
    return axes


def reaching(step, accuracy=0.9):
    """The mean of 100 steps first reaches 0.82 at `step` + 90, and 0.9 at `step` + 100."""
    return np.where(np.arange(STEPS) < step, 0.1, accuracy)


def moments(mean, deviation):
    """Two units that move in opposite directions, from mean 0 and deviation 1."""
    labels = {"layer": ["last"], "channel": range(2)}
    means = np.array([[[0, 0]], [[mean, -mean]]])
    variances = np.array([[[1, 1]], [[deviation**2] * 2]])
    axes = tuple(labels)
    return table(
        [0, 399], None, labels, channel_mean=(means, *axes), channel_variance=(variances, *axes)
    )


def sigmoids(bn_saturated=(0.03, 0, 0)):
    def net(norm, lr, step, saturated, before, after):
        saturation = table(MEASURED, None, {"layer": list("abc")}, saturated=(saturated, "layer"))
        tables = {"saturation": saturation, "normaliser_input": before, "sigmoid_input": after}
        return arm("sigmoid", norm, lr, accuracy=reaching(step), **tables)

    plain = net("none", 1, 200, np.array([0.3, 0.2, 0.1]), moments(2, 3), moments(2, 3))
    return plain + net("batch", 3, 50, np.array(bn_saturated), moments(6, 9), moments(1, 1.5))


def test_sigmoid_nets_are_compared_at_their_own_rates_and_layer_by_layer():
    assert judged("N1", sigmoids()) == ("holds", approx([0.01, 0.03, -0.19, 150 / 300]))
    assert judged("N1", sigmoids(bn_saturated=(0.12, 0, 0)))[0] == "fails"
    assert len(drawn("sigmoid_saturation", sigmoids())) == 4


def test_drift_is_judged_on_each_side_of_bn():
    assert judged("N2", sigmoids()) == ("holds", approx([1 / 2, 0.5 / 2]))
    assert judged("N13", sigmoids()) == ("fails", approx([6 / 2, 8 / 2]))
    in_deviations = findings("N13", sigmoids())[0].outcomes[-1].interval.estimate
    assert in_deviations == approx((6 / 9) / (2 / 3))
    bn_ends = [ax.lines[0].get_ydata()[-1] for ax in drawn("activation_drift", sigmoids()[3:])]
    assert bn_ends == approx([6, 1, 8, 0.5])


def mlp_grid(scale):
    """Each net is slower at its tuned rate than at 0.5. At 2, BN barely learns."""
    results = {
        "none": {FASTEST_RATES["none"]: reaching(210), 0.5: reaching(10), 1: 0.39, 2: 0.1},
        "batch": {
            FASTEST_RATES["batch"]: reaching(60),
            0.5: reaching(30),
            1: reaching(99),
            2: 0.39,
        },
    }
    return [
        run
        for norm, at in results.items()
        for lr in {*results["none"], *results["batch"]}
        for run in arm("learning_rate", norm, lr, scale=scale, accuracy=at.get(lr, 0.5))
    ]


def test_a_verdicts_seeds_do_not_choose_its_best_rate():
    assert judged("N3", mlp_grid("workstation")) == ("holds", approx([2, 150 / 300]))
    assert judged("N3", mlp_grid("laptop")) == ("fails", approx([2, 120 / 100]))
    accuracy, _ = drawn("usable_rates", mlp_grid("workstation"))
    marks = [line.get_xdata()[0] for line in accuracy.lines if line.get_marker() == "v"]
    assert sorted(marks) == approx([0.5, 1])


@pytest.mark.parametrize(
    ("accuracies", "largest", "note"),
    [
        ((0.5, 0.46, 0.44), 2, ""),
        ((0.38, 0.35, 0.1), 1, ""),
        ((0.3, 0.3, 0.1), np.nan, "36% accuracy at no rate"),
        ((0.4, 0.4, 0.4), 4, "top rate"),
    ],
)
def test_a_usable_rate_is_near_the_best_and_has_trained(accuracies, largest, note):
    runs = [made_up.run(lr=2**n, accuracy=a) for n, a in enumerate(accuracies)]
    found = largest_good_rate(runs, at_least=0.36)
    assert found == approx(largest, nan_ok=True)
    assert note in getattr(found, "note", "")


def batches(bn, others):
    return [
        run
        for norm, scores in {"batch": bn, "layer": others, "group": others}.items()
        for size, score in zip((4, 32), scores, strict=True)
        for run in arm(
            "small_batch", norm, score / 10, {"train": {"batch_size": size}}, accuracy=score
        )
    ]


def test_an_undertrained_rival_does_not_show_that_small_batches_hurt_bn():
    hurt = batches(bn=(0.8, 0.86), others=(0.85, 0.86))
    assert judged("N5", hurt) == ("holds", approx([0.06, 0.05, 0.05]))
    assert judged("N5", batches(bn=(0.87, 0.86), others=(0.86, 0.8)))[0] == "fails"
    _, cost = drawn("small_batches", hurt)
    assert cost.dataLim.ymax == approx(0.06)


def groups(whole, smaller, accuracy=1.0):
    """`whole` and `smaller` are a training loss and a test loss."""

    def net(norm, lr, train, test, **keys):
        tables = {
            "mode_gap": table(MEASURED, None, eval_loss=train),
            "test": table([0, 200, STEPS], loss=test, accuracy=0.8),
        }
        config = {"model": MLP, "norm": keys, "train": {"batch_size": 128}}
        return arm("batch_noise", norm, lr, config, accuracy=accuracy, **tables)

    ghosts = [run for size in (32, 8) for run in net("ghost", 1 / size, *smaller, size=size)]
    return net("batch", 1, *whole) + ghosts


@pytest.mark.parametrize(
    ("runs", "verdict", "gap", "loss"),
    [
        (groups((0.1, 0.8), (0.2, 0.5)), "holds", -0.4, -0.3),
        (groups((0.1, 0.8), (0.8, 0.9)), "fails", -0.6, 0.1),
        (groups((0.3, 0.5), (0.3, 0.4)), "inconclusive", -0.1, np.nan),
        (groups((0.1, 0.8), (0.2, 0.5), accuracy=0.9), "inconclusive", -0.4, np.nan),
    ],
    ids=["regularised", "underfitted", "no gap", "not fitted"],
)
def test_batch_noise_must_lower_the_test_loss_of_a_net_that_overfits(runs, verdict, gap, loss):
    assert judged("N7", runs) == (verdict, approx([gap, gap, loss, loss], nan_ok=True))


def test_the_figure_of_batch_noise_has_the_test_loss():
    late_loss = drawn("batch_noise", groups((0.1, 0.8), (0.2, 0.5)))[4]
    assert late_loss.dataLim.intervaly == approx([0.5, 0.8])


def resnets(scale="workstation", rates=(0.1, 0.3, 0.03, 0.01, 0.01)):
    nets = [
        ("batch", True, False, {"accuracy": reaching(40, 0.7), "loss": 2}),
        ("batch", True, True, {"accuracy": reaching(60, 0.7), "loss": 1}),
        ("batch", False, False, {"accuracy": 0.65}),
        ("none", True, False, {"accuracy": 0.6}),
        ("none", False, False, {"accuracy": 0.55}),
    ]
    return [
        run
        for lr, (norm, skips, zero_gamma, numbers) in zip(rates, nets, strict=True)
        for run in arm(
            "resnet",
            norm,
            lr,
            {"model": {"skips": skips, "zero_gamma": zero_gamma}},
            scale,
            **numbers,
        )
    ]


def test_each_resnet_has_its_own_rate_and_a_lower_loss_does_not_help_zero_gamma():
    assert judged("N10", resnets()) == ("holds", approx([0.05, 0.1, 0.15]))
    assert judged("N14", resnets()) == ("fails", approx([0.25 - 0.4]))
    assert len(drawn("skips_and_bn", resnets())) == 4


def test_each_scale_keeps_its_own_caveats():
    tuned, laptop = findings("N10", resnets("laptop", [0.025] * 5) + resnets())
    assert [finding.comparisons[0].scale for finding in (tuned, laptop)] == [
        "workstation",
        "laptop",
    ]
    assert laptop.undermined_by and not tuned.undermined_by
    assert not set(tuned.caveats) & set(laptop.caveats)


def test_each_transformer_has_its_own_rate():
    def net(norm, padding, lr, loss, change):
        tables = {
            "test": table([STEPS], loss=loss, accuracy=0.5),
            "batch_dependence": table(MEASURED, None, change=change),
        }
        return arm("transformer_padding", norm, lr, {"model": {"padding": padding}}, **tables)

    runs = net("layer", "excluded", 0.008, 2, 0) + net("batch", "excluded", 0.004, 2.1, 0.2)
    runs += net("batch", "included", 0.002, 2.4, 0.3)
    assert judged("N12", runs) == ("holds", approx([0.2, 0.4, 0.1, 0.3]))
