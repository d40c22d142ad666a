"""The ResNet and the transformer, from the command line to the result file."""

import copy

import numpy as np
import pytest
import torch
from pytest import approx

from landscape import open_run
from landscape.cli.main import main
from landscape.experiment import build
from landscape.experiment.compose import compose_jobs
from landscape.experiment.planning import plan
from scripts.soak import differences
from tests.training import bench
from tests.training.test_resume import run_for

SHORT = ("train.steps=4", "train.batch_size=8", "measure.every=2", "dtype=float64", "noise=paper")
MODELS = {
    "resnet": ("model=resnet20", "model.depth=8", "model.width=2", "data.path=toy.npz"),
    "transformer": (
        *("model=transformer", "model.depth=1", "model.width=8", "data.path=toy.txt"),
        *("data.length=12", "norm=batch", "model.padding=included"),
    ),
}


@pytest.fixture(autouse=True)
def _toy_files(tmp_path, monkeypatch):
    monkeypatch.chdir(bench.furnish(tmp_path))
    (tmp_path / "toy.txt").write_text("".join(f"{'ab' * (n % 5)} {n}\n" for n in range(10, 32)))


def planned(*overrides):
    return plan(compose_jobs(overrides, None), runs_here=True)


@pytest.mark.parametrize("model", MODELS)
def test_a_resumed_run_is_the_same_run(model, tmp_path):
    (whole,) = planned(*MODELS[model], *SHORT, "metrics=[activations,batch_dependence]")
    assert bench.work(whole) is None
    stopped = bench.moved(whole, tmp_path / "stopped")
    assert [run_for(stopped, steps).status for steps in (3, 1)] == ["interrupted", "finished"]
    assert differences(stopped.folder.path, whole.folder.path) == []


@pytest.mark.parametrize("model", MODELS)
def test_curvature_against_finite_differences(model):
    (job,) = planned(*MODELS[model], *SHORT[:-1], "metrics=[batch_sharpness,sharpness]")
    assert bench.work(job) is None
    learner = build.build_learner(job.config, job.provenance["data"]["fingerprint"])
    weights = torch.cat([p.detach().flatten() for p in learner.model.parameters()])

    def gradient(at):
        net = copy.deepcopy(learner.model)
        torch.nn.utils.vector_to_parameters(at, net.parameters())
        parts = torch.autograd.grad(learner.loss(net, learner.batches[0]), net.parameters())
        return torch.cat([part.flatten() for part in parts])

    g = gradient(weights)
    curvature = g @ (gradient(weights + 1e-8 * g) - gradient(weights - 1e-8 * g)) / (2e-8 * g @ g)
    run = open_run(job.folder.path)
    assert run["batch_sharpness"]["value"][0] == approx(curvature.item(), rel=1e-5)
    assert run["sharpness"]["converged"].all() and run["sharpness"]["largest"][0] > curvature


@pytest.mark.parametrize("model", MODELS)
def test_a_surface_is_centred_on_the_loss_of_the_snapshot(model, capsys):
    (job,) = planned(*MODELS[model], *SHORT[:-1], "metrics=[]", "snapshots.every=4")
    assert bench.work(job) is None
    arguments = ["step=0", "dimensions=1", "points=3", "batches=1"]
    assert main(["surface", str(job.folder.path), *arguments]) == 0
    losses = open_run(capsys.readouterr().out.strip())["surface"]["loss"]
    learner = build.build_learner(job.config, job.provenance["data"]["fingerprint"])
    assert losses[1] == approx(learner.loss(learner.model, learner.batches[0]).item(), rel=1e-9)
    assert len(np.unique(losses)) == 3


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("scale=laptop", ("text", "layer", "adam")),
        ("norm=l1 optimizer=sgd", ("text", "l1", "sgd")),
        ("arm=bn", ("text", "batch", "adam")),
    ],
)
def test_the_transformer_brings_what_is_not_typed(typed, expected):
    (job,) = compose_jobs(["model=transformer", *typed.split()], None)
    assert tuple(job.config[group]["name"] for group in ("data", "norm", "optimizer")) == expected


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("model=transformer data=regression", "needs text"),
        ("model=vgg11 data=text data.path=toy.txt", "cannot read text"),
        ("model=dln data=text data.path=toy.txt", "cannot read text"),
    ],
)
def test_a_model_on_the_wrong_data_is_refused_before_training(typed, message, tmp_path, capsys):
    assert main(["run", "train.batch_size=8", *typed.split()]) != 0
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("runs/*/*seed*"))
