"""What a study can add to a sweep or a claim, beyond a model, a metric and a statistic."""

import math
import sys
from pathlib import Path

import pytest
import torch

from landscape import experiment
from landscape.analysis import Claim, Estimate, Interval, Setup, Test, custom, group_arms, judge
from landscape.analysis.labels import describe
from landscape.analysis.statistics import BETA, final_accuracy
from landscape.errors import InputError
from landscape.experiment import build
from tests.analysis.made_up import run

NETS = Setup("VGG", varies=("norm",))
PLAIN, BN, LAYER = (NETS.arm(norm=name) for name in ("none", "batch", "layer"))
KEEPS_ITS_BATCH = """
from torch import nn

def net(first_batch):
    model = nn.Linear(1, 1)
    model.seen = first_batch
    return model
"""


@pytest.fixture
def _place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.usefixtures("_place")
def test_a_model_can_ask_for_the_first_training_batch():
    Path("keeps_its_batch.py").write_text(KEEPS_ITS_BATCH)
    typed = ("model._target_=keeps_its_batch.net", "seed=3", "train.augment=true", "device=cpu")
    (job,) = experiment.plan(*typed).runs
    learner = build.build_learner(job.config, job.provenance["data"]["fingerprint"])
    assert all(map(torch.equal, learner.model.seen, learner.batches[0]))


@pytest.mark.usefixtures("_place")
def test_a_config_can_refuse_with_its_own_message():
    file = Path("conf/experiment/later.yaml")
    file.parent.mkdir(parents=True)
    file.write_text("# @package _global_\noptimizer:\n  lr: ${refuse:'tune first, then run'}\n")
    with pytest.raises(InputError, match=r"^tune first, then run$"):
        experiment.plan("experiment=later", config_dir="conf")


def outcome(estimator, runs, *picks, **options):
    test = Test("t", custom(estimator, *picks), above=0, **options)
    return judge(Claim("X1", "x", [test]), group_arms(runs))[0].outcomes[0]


def three_arms(seeds=3):
    levels = {"none": 0.3, "batch": 0.5, "layer": 0.7}
    return [run(n, s, accuracy=a + s / 100) for n, a in levels.items() for s in range(seeds)]


def test_an_estimator_gets_each_arms_paired_runs_and_its_interval_decides():
    def estimator(*arms):
        seen.extend([round(final_accuracy(run), 2) for run in runs] for runs in arms)
        return Estimate(Interval(2, 1, 3), values=[7, 8, 9], notes=["Noted."])

    seen = []
    unpaired = [
        r for r in three_arms(4) if (r.config["norm"]["name"], r.config["seed"]) != ("batch", 1)
    ]
    found = outcome(estimator, unpaired, LAYER, PLAIN, BN)
    assert seen == [[0.7, 0.72, 0.73], [0.3, 0.32, 0.33], [0.5, 0.52, 0.53]]
    assert (found.verdict, found.interval, found.values) == ("holds", (2, 1, 3), {0: 7, 2: 8, 3: 9})
    assert found.notes[-2:] == ["Plain, seed 1: has no finished run to pair with.", "Noted."]


@pytest.mark.parametrize(
    ("estimate", "seeds", "verdict"),
    [
        (Estimate(Interval(-2, -3, -1)), 3, "fails"),
        (Estimate(Interval(2, 1, 3)), 2, "inconclusive"),
        (Estimate(Interval(2, 1, 3), doubts=["Unsure."]), 3, "inconclusive"),
        (Estimate(Interval(2, -math.inf, math.inf)), 3, "inconclusive"),
        (Estimate(Interval(math.nan, math.nan, math.nan)), 3, "inconclusive"),
    ],
)
def test_an_estimators_verdict(estimate, seeds, verdict):
    assert outcome(lambda *_: estimate, three_arms(seeds), BN, PLAIN, BN).verdict == verdict


def test_an_estimator_is_held_to_the_rules_for_dead_and_unmeasured_runs():
    def of_beta(runs):
        return Estimate(Interval(*[BETA.median(runs[0])] * 3))

    dead = [run("none", seed, accuracy=0.1) for seed in range(3)]
    assert outcome(of_beta, dead, PLAIN).verdict == "inconclusive"
    assert outcome(of_beta, dead, PLAIN, needs_learning=False).verdict == "holds"
    assert outcome(lambda runs: runs[0]["absent"], dead, PLAIN).verdict == "not run"
    with pytest.raises(InputError, match=r"the test 't' failed on .*ZeroDivisionError"):
        outcome(lambda _: 1 / 0, dead, PLAIN)


def test_a_comparison_of_two_models_still_has_a_description():
    arms = group_arms([run(model="vgg11"), run(model="mlp")])
    (comparison,) = Setup("Both", varies=("model",)).comparisons(arms)
    assert describe(comparison) == "Nets of width 8, made-up, 400 steps, laptop scale"
