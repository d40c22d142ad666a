"""A noisy net is looked at, in eval mode, on statistics that were gathered without the noise."""

import copy
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from torch import nn

from landscape import Measure, experiment, measure
from landscape.analysis import group_arms
from landscape.experiment import build
from landscape.metrics import ModeGap
from landscape.models import Noise
from tests.defaults.loops import save

NOISY = ("model=mlp", "model.width=16", "norm=batch", "noise=paper", "metrics=[]")


def learner_of(*overrides):
    (run,) = experiment.plan(*NOISY, *overrides).runs
    return build.build_learner(run.config, run.provenance["data"]["fingerprint"])


def without_noise(model, inputs):
    """The oracle: the noise is cut out, and torch estimates the statistics."""
    clean = nn.Sequential(*(copy.deepcopy(m) for m in model if not isinstance(m, Noise)))
    torch.optim.swa_utils.update_bn(inputs, clean)
    return clean.eval()


def test_the_test_score_is_that_of_the_net_with_its_noise_cut_out():
    learner = learner_of()
    for step in range(30):
        learner.update(step, learner.batches[step])
    clean = without_noise(learner.model, [x for x, _ in islice(learner.batches.fresh(0), 50)])
    ((inputs, targets),) = learner.batches.test(1000)
    expected = nn.functional.cross_entropy(clean(inputs), targets).item()
    assert learner.test()["loss"].item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("norm", ["batch", "l1", "ghost"])
def test_testing_changes_no_bit_of_training(norm):
    states = []
    for tests in (False, True):
        learner = learner_of(f"norm={norm}")
        for step in range(3):
            if tests:
                learner.test()
            learner.update(step, learner.batches[step])
        states.append(learner.model.state_dict())
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_a_probe_in_eval_mode_sees_the_net_with_its_noise_cut_out():
    learner = learner_of()
    for step in range(30):
        learner.update(step, learner.batches[step])
    inputs, targets = batch = learner.batches[0]
    expected = nn.functional.cross_entropy(without_noise(learner.model, [inputs])(inputs), targets)
    metrics = {"loss": Measure(lambda probe: probe.loss, mode="eval"), "gap": ModeGap()}
    for mode in (True, False):
        found = measure(learner.model.train(mode), learner.loss, [batch], metrics)
        assert found["loss"]["value"] == pytest.approx(expected.item(), rel=1e-5)
    stale = learner.loss(learner.model.eval(), batch).item()
    assert found["gap"]["eval_loss"] == pytest.approx(stale) != expected.item()


@pytest.mark.parametrize(
    ("layer", "is_noisy"),
    [
        ("x + torch.randn_like(x) * self.training", False),
        ("x + torch.randn_like(x) if self.training else x", True),
        ("nn.functional.dropout(x, 0.5, self.training)", False),
    ],
)
def test_noise_in_a_model_of_the_user_s_is_found_by_trial(layer, is_noisy):
    save(
        "nets.py",
        f"""
import torch
from torch import nn
class Layer(nn.Module):
    def forward(self, x): return {layer}
def net(): return nn.Sequential(nn.Flatten(), Layer(), nn.BatchNorm1d(784), nn.Linear(784, 10))
""",
    )
    (run,) = experiment.plan("model._target_=nets.net", "metrics=[]").runs
    model = build.build_learner(run.config, run.provenance["data"]["fingerprint"]).model
    assert getattr(model, "adds_noise", False) is is_noisy


def test_the_test_scores_of_an_earlier_release_s_noisy_net_are_left_out():
    for norm, is_sound in (("batch", False), ("layer", True)):
        (run,) = experiment.run(*NOISY, f"norm={norm}", "train.steps=1")
        earlier = replace(run, provenance=run.provenance | {"revisions": []})
        scores = [group_arms([each])[0].runs[0]["test"]["accuracy"] for each in (run, earlier)]
        assert [bool(np.isfinite(each).all()) for each in scores] == [True, is_sound]
