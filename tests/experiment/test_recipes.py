"""Clipping, smoothing, optimisers and replaced BN, from a config to the stored numbers."""

import copy
from pathlib import Path

import pytest
import torch
from torch.nn.functional import cross_entropy

from landscape import experiment
from landscape.errors import InputError
from landscape.experiment import build

pytestmark = pytest.mark.filterwarnings("error::landscape.MismatchWarning")

CODE = """
import torch
from torch import nn

def create_model(model_name="small", bn=True):
    middle = [nn.BatchNorm1d(4, eps=0.01)] * bn
    return nn.Sequential(nn.Flatten(), nn.Linear(16, 4), *middle, nn.ReLU(), nn.Linear(4, 10))

def by_name(named_parameters, lr):
    named = dict(named_parameters)
    return torch.optim.SGD([{"params": [named.pop("head.weight")], "lr": lr / 10},
                            {"params": named.values()}], lr=lr)

class OnlyMatrices(torch.optim.SGD):
    def step(self):
        for weight in self.param_groups[0]["params"]:
            weight.data -= torch.mm(weight.grad, weight.grad.T) @ weight.grad
"""
TINY = ("data.size=4", "train.steps=2", "measure.every=1", "device=cpu", "metrics=[]")
MLP = (*TINY, "model=mlp", "model.depth=1", "model.width=6", "dtype=float64")
OWN = (*TINY, "model._target_=own.create_model")


@pytest.fixture(autouse=True)
def _code(_empty_working_folder):
    Path("own.py").write_text(CODE)


def learner_of(*overrides):
    (job,) = experiment.plan(*overrides).runs
    return build.build_learner(job.config, job.provenance["data"]["fingerprint"])


def test_the_smoothed_loss_is_trained_and_measured_along_the_clipped_step():
    typed = (*MLP, "train.clip=0.05", "train.label_smoothing=0.2", "metrics=[loss_landscape]")
    (run,), learner = experiment.run(*typed, "measure.multiples=[1]"), learner_of(*typed)
    model, (inputs, targets) = copy.deepcopy(learner.model), learner.batches[0]

    def loss():
        log_p = model(inputs).log_softmax(1)
        return -0.8 * log_p[range(len(targets)), targets].mean() - 0.2 * log_p.mean()

    grads = torch.autograd.grad(before := loss(), list(model.parameters()))
    norm = torch.cat([grad.flatten() for grad in grads]).norm().item()
    assert norm > 0.5 and run["train"]["grad_norm"][0] == pytest.approx(norm)
    for weight, grad in zip(model.parameters(), grads, strict=True):
        weight.data -= 0.1 * 0.05 / norm * grad
    measured = run["loss_landscape"]
    assert run["train"]["loss"][0] == pytest.approx(before.item(), rel=1e-12)
    assert measured["base_loss"][0] == pytest.approx(before.item(), rel=1e-12)
    assert measured["loss"][0, 0] == pytest.approx(loss().item(), rel=1e-7)
    assert measured.attrs["direction"] == "update"


@pytest.mark.slow
def test_muon_is_measured_live_and_later_alike():
    typed = (*MLP, "optimizer=muon", "train.decay_biases_and_norms=false", "snapshots.every=1")
    (live,) = experiment.run(*typed, "metrics=[loss_landscape]", "runs_dir=live")
    experiment.run(*typed)
    (later,) = experiment.add_metrics("runs", "metrics=[loss_landscape]")
    assert live["loss_landscape"]["loss"].tolist() == later["loss_landscape"]["loss"].tolist()
    assert live["loss_landscape"].attrs["direction"] == "update"
    assert [g["weight_decay"] for g in learner_of(*typed).optimizer.param_groups] == [0.01, 0.01, 0]


def test_a_summed_loss_is_summed_over_the_whole_validation_split():
    learner = learner_of(*TINY[1:], "model=dln", "data=regression", "data.validation=0.3")
    held, found = learner.dataset.validation, learner.test("validation")["loss"]
    errors = learner.model.eval()(held.inputs.float()) - held.targets
    assert found.item() == pytest.approx(errors.square().sum().item(), rel=1e-5)


@pytest.mark.slow
def test_an_own_optimiser_is_checked_on_the_real_model():
    bare = ("~optimizer.momentum", "~optimizer.weight_decay")
    groups = learner_of(*MLP, "optimizer._target_=own.by_name", *bare).optimizer.param_groups
    assert (groups[0]["params"][0].shape, groups[0]["lr"]) == ((10, 6), 0.01)
    for model in (MLP, OWN):
        with pytest.raises(InputError, match="OnlyMatrices cannot take a step"):
            experiment.plan(*model, "optimizer._target_=own.OnlyMatrices")
    with pytest.raises(InputError, match=r"head\.weight"):
        experiment.plan(*OWN, "optimizer._target_=own.by_name", *bare)


def test_bn_is_switched_in_an_own_model_which_is_labelled_by_its_name():
    typed = (*OWN, "+model.model_name=tiny")
    plain, bn = experiment.run(*typed, "norm=none,batch")
    (untouched,) = experiment.run(*typed)
    assert bn["train"]["loss"].tolist() == untouched["train"]["loss"].tolist()
    assert (plain.config["norm"], untouched.config["norm"]) == ({"name": "none"}, {"name": None})
    assert "eps" not in bn.config["norm"]
    assert plain.path.parent.name.startswith("tiny-plain-")
    oracle = learner_of(*typed, "+model.bn=false")
    inputs, targets = oracle.batches[0]
    assert plain["train"]["loss"][0] == cross_entropy(oracle.model(inputs), targets).item()


@pytest.mark.slow
def test_an_arm_chooses_bn_and_noise_in_an_own_model():
    runs = experiment.plan(*OWN, "arm=plain,bn,noisy_bn").runs
    names = [(run.config["norm"]["name"], run.config["noise"]["name"]) for run in runs]
    assert names == [("none", None), ("batch", None), ("batch", "paper")]
    assert learner_of(*OWN, "noise=paper", "norm.eps=0.5").model[2].norm.eps == 0.5


def test_a_model_without_bn_is_stored_without_a_norm():
    (job,) = experiment.plan(*OWN, "+model.bn=false", "norm=none").runs
    assert job.config["norm"] == {"name": None}


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ((*OWN, "+model.bn=false", "norm=batch"), "no BN layer to replace"),
        ((*OWN, "+model.bn=false", "noise=paper"), "no BN layer to replace"),
        ((*MLP, "train.clip=0"), "train.clip must be a number above 0"),
        ((*MLP, "train.label_smoothing=1"), "from 0 to below 1"),
        ((*MLP, "data=fashion_subset", "train.label_smoothing=0.1"), "has another loss"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(typed, message):
    with pytest.raises(InputError, match=message):
        experiment.plan(*typed)
