"""A noisy net is looked at, in eval mode, on statistics that were gathered without the noise."""

import copy
from itertools import islice

import pytest
import torch
from torch import nn

from landscape import experiment
from landscape.experiment import build
from landscape.models import Noise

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
