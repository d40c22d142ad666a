"""The committed rates are what the library's rule makes of the committed scores."""

import csv
import math
from collections import defaultdict

import pytest

from landscape.analysis.tuned_file import Tuned, TunedArm
from landscape.analysis.tuning import Trial, best_trial
from landscape.errors import InputError
from tests.studies.mechanisms import made_up
from tests.studies.mechanisms.loading import STUDY, load


@pytest.fixture(scope="module")
def study():
    return load("design", "adopt_rates", "scores")


def tuned_arm(net, arm, scores_by_rate):
    trials = [Trial({"optimizer.lr": lr}, scores) for lr, scores in scores_by_rate.items()]
    return TunedArm(arm, best_trial(trials).values, [], "speed", trials, net.where(arm))


def test_the_committed_scores_give_the_committed_rates(study, monkeypatch):
    scores = defaultdict(lambda: defaultdict(dict))
    with (STUDY / "tuning_scores.csv").open() as file:
        for row in csv.DictReader(file):
            speed = float(row["speed"]) if row["outcome"] == "learned" else math.nan
            scores[row["arm"]][float(row["lr"])][int(row["seed"])] = speed
    arms = [
        tuned_arm(net, arm, scores[net.config_name(arm)])
        for net in study.design.NETWORKS
        for arm in net.arms
    ]
    monkeypatch.setattr(study.adopt_rates, "CHOSEN", {})
    assert study.adopt_rates.rates_after(Tuned(arms)) == study.design.CHOSEN


def test_a_rate_at_which_a_seed_stays_at_chance_has_no_score(study):
    learned, stuck = (made_up.run(study.design.VGG, "bn", 0.1, 100, a) for a in (0.6, 0.12))
    assert study.scores.speed_if_learned(learned) == pytest.approx(0.6)
    assert math.isnan(study.scores.speed_if_learned(stuck))


def test_a_new_rate_of_the_plain_net_reaches_the_arms_that_were_not_retuned(study):
    arm = tuned_arm(study.design.VGG, "plain", {1: {100: 0.2}, 2: {100: 0.5}, 3: {100: 0.3}})
    rates = study.adopt_rates.rates_after(Tuned([arm]))
    assert rates["vgg_bn"] == {"own": study.design.CHOSEN["vgg_bn"]["own"], "plain": 2}
    assert rates["resnet_bn"] == study.design.CHOSEN["resnet_bn"]


@pytest.mark.parametrize(
    ("seed", "last", "message"), [(4, 0.3, "a seed that the verdicts use"), (100, 0.9, "widen")]
)
def test_an_unfair_tuning_is_not_adopted(study, seed, last, message):
    arm = tuned_arm(study.design.VGG, "bn", {1: {seed: 0.2}, 2: {seed: 0.5}, 3: {seed: last}})
    with pytest.raises(InputError, match=message):
        study.adopt_rates.rates_after(Tuned([arm]))
