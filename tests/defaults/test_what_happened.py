"""Surfaces have statistics that fit each point, and the last 100 steps are steps."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from landscape import experiment, measure, open_run
from landscape.analysis.statistics import final_accuracy, final_loss, steps_to_accuracy
from landscape.metrics import EigenSurface, LossSurface
from landscape.results import RunWriter


def classify(model, batch):
    return nn.functional.cross_entropy(model(batch[0]), batch[1])


@pytest.fixture
def trained():
    torch.manual_seed(0)
    x = torch.randn(4096, 8) + 2
    batch = x, (x[:, 0] > x[:, 1]).long()
    model = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 2))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(50):
        optimizer.zero_grad()
        classify(model, batch).backward()
        optimizer.step()
    return model, batch


def test_on_one_batch_a_surface_in_eval_mode_is_that_in_train_mode(trained):
    model, batch = trained
    metrics = {"fresh": LossSurface(1, 3), "stale": LossSurface(1, 3, recompute=False)}
    expected = measure(model.train(), classify, [batch], metrics)["fresh"]["loss"]
    found = measure(model.eval(), classify, [batch], metrics)
    np.testing.assert_allclose(found["fresh"]["loss"], expected, rtol=1e-3)  # Bessel's correction
    assert abs(found["stale"]["loss"] / expected - 1).max() > 0.1


def test_a_surface_along_eigenvectors_ignores_the_stored_mean(trained):
    model, batch = trained
    model[1].running_mean += 1
    found = measure(model.eval(), classify, [batch], {"s": EigenSurface(dimensions=1, points=3)})
    assert found["s"]["loss"][1] == pytest.approx(classify(model.train(), batch).item(), rel=1e-3)


def test_the_command_line_recomputes_them_too():
    experiment.run(
        "model=mlp", "model.width=8", "metrics=[]", "train.steps=3", "train.batch_size=2000"
    )
    train, test = (
        experiment.surface("runs", mode=mode, dimensions=1, points=3, batches=1)[0]["surface"][
            "loss"
        ]
        for mode in ("train", "eval")
    )
    np.testing.assert_allclose(test, train, rtol=1e-3)


def test_a_loop_that_logs_every_twentieth_step():
    writer = RunWriter(Path("run.h5"), {"train": {"steps": 2000}}, {})
    for step in range(0, 2000, 20):
        writer.add("train", step, {"loss": 2000.0 - step, "accuracy": step / 2000})
    writer.finish("finished")
    run = open_run("run.h5")
    assert final_loss(run) == np.mean([100, 80, 60, 40, 20])
    assert final_accuracy(run) == pytest.approx(1940 / 2000)
    assert steps_to_accuracy(run, 0.5) == 1041  # the rows at 960 to 1040
