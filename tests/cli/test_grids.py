"""Experiments with several grids, and the choices that came with the workstation scale."""

from collections import Counter

import numpy as np
import pytest
import torch

from landscape.data import regression
from landscape.errors import InputError
from landscape.experiment.compose import compose_jobs
from landscape.models import vgg


def configs(line):
    return [job.config for job in compose_jobs(line.split(), None)]


def test_each_arm_of_the_workstation_sweep_has_its_own_seeds():
    runs = configs("experiment=vgg scale=workstation")
    arms = Counter(str({**config, "seed": None}) for config in runs)
    assert (len(runs), sorted(arms.values())) == (52, [3, 3, 3, 3, 5, 5, 5, 5, 20])
    assert {(c["model"]["depth"], c["model"]["width"]) for c in runs} == {(16, 8)}


@pytest.mark.parametrize(
    ("typed", "seeds"), [("arm=vgg/bn_fast", [0, 1, 2]), ("arm=vgg/plain_fast seed=7", [7])]
)
def test_what_is_typed_picks_its_grid(typed, seeds):
    assert [c["seed"] for c in configs(f"experiment=vgg scale=workstation {typed}")] == seeds


def test_he_stretches_the_same_draws_to_two_over_fan_in():
    def built(init):
        torch.manual_seed(0)
        return vgg((3, 32, 32), width=8, init=init)

    he, glorot = built("he"), built("glorot")
    for name in ("conv3", "conv5", "conv8"):
        weight = he.get_submodule(name).weight.detach()
        assert float(weight.var()) == pytest.approx(2 / weight[0].numel(), rel=0.05)
        assert torch.equal(weight.sign(), glorot.get_submodule(name).weight.sign())
    assert torch.equal(he.head.weight, glorot.head.weight)
    with pytest.raises(InputError, match="glorot or he"):
        built("kaiming")


def test_each_seed_has_its_own_uniform_target_under_one_fingerprint():
    one, other = (regression(targets="uniform", run_seed=seed) for seed in (0, 1))
    a, b = (np.linalg.lstsq(d.train.inputs, d.train.targets)[0] for d in (one, other))
    assert 0 < min(a.min(), b.min()) < max(a.max(), b.max()) < 1
    assert not np.allclose(a, b)
    assert one.fingerprint == other.fingerprint != regression().fingerprint
    assert torch.equal(regression(run_seed=1).train.targets, regression().train.targets)
