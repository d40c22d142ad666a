import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from landscape.analysis import group_arms
from landscape.analysis.comparisons import ANY
from landscape.analysis.statistics import BETA, Series
from landscape.plotting import Sheet, curves, log_scale, points
from landscape.plotting.looks import looks_of
from tests.analysis.made_up import own_loop, run, seeds, table


def blank(runs):
    (study,) = ANY.comparisons(group_arms(runs))
    sheet = Sheet(study)
    return sheet, sheet.panels()[0], study.arms


def test_only_finished_seeds_are_pooled_and_the_others_are_marked():
    runs = [run("none", seed, roughness=r) for seed, r in enumerate((1, 2, 6))]
    runs += [run("none", 3, roughness=50, status="running")]
    runs += [run("none", 4, roughness=1e9, status="diverged")]
    sheet, ax, arms = blank(runs)
    curves(sheet, ax, arms, BETA)
    sheet.finish("Made up")
    mean, unfinished, *_ = ax.get_lines()
    assert mean.get_ydata() == pytest.approx(60)
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    expected = stats.ttest_1samp([20, 40, 120], 0).confidence_interval()
    assert (band.min(), band.max()) == pytest.approx(expected)
    assert (unfinished.get_linestyle(), unfinished.get_ydata()[0]) == (":", 1000)
    assert ax.get_ylim()[1] < 2000
    assert sheet.figure.legends[0].texts[0].get_text() == "Plain (1 diverged, 1 unfinished)"
    assert sheet.figure.get_supxlabel().startswith("Made up; 4 seeds.")


@pytest.mark.parametrize(
    ("accuracies", "drawn"),
    [((0.6, 0.11, 0.7), [20, 40, 120]), ((0.6, 0.5, 0.7), [60]), ((0.1, 0.11, 0.1), [60])],
)
def test_seeds_at_chance_are_not_pooled_with_seeds_that_learned(accuracies, drawn):
    scores = enumerate(zip(accuracies, (1, 2, 6), strict=True))
    sheet, ax, arms = blank([run("none", seed, accuracy=a, roughness=r) for seed, (a, r) in scores])
    curves(sheet, ax, arms, BETA)
    assert [line.get_ydata()[0] for line in ax.get_lines()] == pytest.approx(drawn)
    assert len(ax.collections) == (len(drawn) == 1)


@pytest.mark.parametrize("log", [False, True])
def test_a_dense_curve_is_a_centred_mean_that_stops_short_of_the_raw_end(log):
    loss = np.random.default_rng(0).uniform(1, 3, 400)
    train = table(range(400), loss=loss)
    sheet, ax, arms = blank([own_loop("a.h5", train=train)])
    curves(sheet, ax, arms, Series("train", "loss"), log=log)
    mean = stats.gmean if log else np.mean
    reaches = [min(8, step, 399 - step) for step in range(398)]  # 4% of the run, less its last 0.5%
    expected = [(step, mean(loss[step - r : step + r + 1])) for step, r in enumerate(reaches)]
    assert ax.get_lines()[0].get_xydata() == pytest.approx(np.array(expected))


def test_points_show_each_seed_and_their_mean():
    sheet, ax, arms = blank([run("none", seed, roughness=r) for seed, r in enumerate((1, 4, 16))])
    points(sheet, ax, {arms[0]: 7}, BETA.median, log=True)
    each, _, mean = ax.get_lines()
    assert each.get_ydata() == pytest.approx([20, 80, 320])
    assert mean.get_xydata() == pytest.approx(np.array([[7, 80]]))


def test_a_series_over_a_grid_has_the_pure_colour_of_its_kind():
    sheet, ax, arms = blank([run(n, lr=lr) for lr in (1, 2, 3, 4) for n in ("none", "batch")])
    bn = [arm for arm in arms if arm.config["norm.name"] == "batch"]
    for order in (bn, bn[::-1]):
        points(sheet, ax, {arm: arm.config["optimizer.lr"] for arm in order}, len, joined=True)
    assert {line.get_color().upper() for line in ax.get_lines()} == {"#0072B2"}


def test_an_arm_keeps_its_colour_and_no_two_look_alike():
    few = group_arms([run("batch"), run("none")])
    many = [run(n, lr=lr) for lr in (0.5, 0.01) for n in ("none", "batch")]
    many = group_arms([*many, run("batch"), run("none"), run("l1"), run("odd"), run("odder")])
    assert [looks_of(many)[arm] for arm in many[4:6]] == [looks_of(few)[arm] for arm in few]
    assert len({look.colour for look in looks_of(many).values()}) == len(many)
    own = group_arms(own_loop(f"{n}.h5") for n in range(25))
    assert len(set(looks_of(own).values())) == 25


def test_the_legend_shows_a_label_as_it_was_typed():
    beta = seeds("none")[0]["beta_smoothness"]
    sheet, ax, arms = blank([own_loop("a.h5", {"label": "_$x^$"}, beta_smoothness=beta)])
    curves(sheet, ax, arms, BETA)
    sheet.finish("")
    assert sheet.figure.legends[0].texts[0].get_text() == "_$x^$"


@pytest.mark.parametrize("limits", [(0.05, 3), (3, 0.05)])
def test_a_log_axis_has_the_same_ticks_when_inverted(limits):
    ax = Figure().subplots()
    log_scale(ax, "x")
    ax.set_xlim(limits)
    shown = [tick for tick in ax.get_xticks() if 0.049 < tick < 3]
    assert shown == pytest.approx([0.05, 0.1, 0.2, 0.5, 1, 2])
