"""A linear regression in a loop of the user's own."""

import warnings
from pathlib import Path

import torch
from torch import nn

from landscape import Tracker
from landscape.results import open_runs
from landscape.results.run import read_run


def squared_error(model, batch):
    return (model(batch) - batch[:, :1]).square().mean()


def regression(seed=0):
    torch.manual_seed(seed)
    model = nn.Linear(4, 1, bias=False).double()
    model.weight.data.fill_(2)
    return model, torch.randn(64, 4, dtype=torch.float64)


def hessian_of(batch):
    return 2 * batch.T @ batch / len(batch)


def track(
    metrics,
    steps=1,
    seed=0,
    optimizer=lambda weights: torch.optim.SGD(weights, lr=0.01),
    penalty=lambda step: 0,
    before_update=lambda model: None,
    path="run.h5",
    **options,
):
    """`penalty(step)` · ‖w‖² is trained, and missing from loss_fn."""
    model, batch = regression(seed)
    optimizer = optimizer(model.parameters())
    with (
        warnings.catch_warnings(action="ignore"),
        Tracker(
            model, optimizer, squared_error, metrics, 1, path, quiet=True, **options
        ) as tracker,
    ):
        for step in range(steps):
            with tracker.step(batch):
                optimizer.zero_grad()
                loss = squared_error(model, batch)
                (loss + penalty(step) * model.weight.square().sum()).backward()
                before_update(model)
                optimizer.step()
            tracker.log("train", loss=loss)
    return read_run(path)


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def runs_in(folder="runs"):
    return open_runs(Path(folder))[0]
