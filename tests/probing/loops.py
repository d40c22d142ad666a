"""Run a loop twice, with a tracker and with the naive oracle, and compare all that can be seen."""

import copy
import random
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from landscape import Tracker, open_run
from landscape.metrics import (
    ActivationStats,
    BetaSmoothness,
    CovariateShift,
    GradientPredictiveness,
    LossLandscape,
)
from tests.probing.naive import NaiveStep, random_state

PERCENTILES, BINS = (1, 50, 85), 7


def classify(model, batch):
    return nn.functional.cross_entropy(model(batch[0]), batch[1])


def examples(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype), torch.randint(3, shape[:1])


def seed_all(seed=0):
    torch.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)


def five_metrics(direction="gradient"):
    return {
        "loss": LossLandscape(direction=direction),
        "gradient": GradientPredictiveness(direction=direction),
        "beta": BetaSmoothness(direction=direction),
        "shift": CovariateShift(),
        "activations": ActivationStats(percentiles=PERCENTILES, bins=BINS),
    }


@dataclass
class Loop:
    model: nn.Module
    steps: list
    """Each step's microbatches."""
    loss_fn: Callable = classify
    optimizer: torch.optim.Optimizer | None = None
    update: Callable | None = None

    def __post_init__(self):
        self.optimizer = self.optimizer or torch.optim.SGD(self.model.parameters(), lr=0.1)
        self.update = self.update or self.plain_update

    def plain_update(self, *microbatches):
        self.optimizer.zero_grad()
        for batch in microbatches:
            (self.loss_fn(self.model, batch) / len(microbatches)).backward()
        self.optimizer.step()

    def state(self):
        """All that tracking must leave alone."""
        return copy.deepcopy(
            {
                "parameters": {name: p.detach() for name, p in self.model.named_parameters()},
                "grads": {name: p.grad for name, p in self.model.named_parameters()},
                "buffers": {name: buffer.detach() for name, buffer in self.model.named_buffers()},
                "modes": [module.training for module in self.model.modules()],
                "optimizer": self.optimizer.state_dict(),
                "random": random_state(),
            }
        )

    def tracker(self, metrics, path, **options):
        return Tracker(self.model, self.optimizer, self.loss_fn, metrics, path=path, **options)

    def train(self, tracker=None):
        """Returns the state after each step."""
        states = []
        for microbatches in self.steps:
            with tracker.step(*microbatches) if tracker else nullcontext():
                self.update(*microbatches)
            states.append(self.state())
        return states

    def track(self, metrics, path, **options):
        with self.tracker(metrics, path, **options) as tracker:
            self.states = self.train(tracker)
        return open_run(path)

    def naive_steps(self):
        steps, self.states = [], []
        for microbatches in self.steps:
            steps.append(NaiveStep(self.model, self.optimizer, self.loss_fn, microbatches))
            self.update(*microbatches)
            steps[-1].note_update(self.model)
            self.states.append(self.state())
        return steps


def small_loop(dtype=torch.float64, steps=3, microbatches=1, dropout=0.2):
    model = nn.Sequential(
        nn.Linear(5, 6, bias=False),
        nn.BatchNorm1d(6),
        nn.Tanh(),
        nn.Dropout(dropout),
        nn.Linear(6, 3),
    )
    batches = [[examples(12, 5, dtype=dtype) for _ in range(microbatches)] for _ in range(steps)]
    return Loop(model.to(dtype), batches)


def made(make):
    seed_all()
    return make()


def assert_identical(a, b):
    if isinstance(a, dict):
        assert a.keys() == b.keys()
        a, b = list(a.values()), list(b.values())
    if isinstance(a, torch.Tensor):
        assert a.dtype == b.dtype and torch.equal(a.to_dense(), b.to_dense())
    elif isinstance(a, list | tuple) and not all(type(item) is int for item in a):
        for pair in zip(a, b, strict=True):
            assert_identical(*pair)
    else:
        assert np.array_equal(a, b)


def assert_row(run, row, expected, tolerance=1e-9):
    for group, fields in expected.items():
        for field, value in fields.items():
            np.testing.assert_allclose(
                run[group][field][row],
                value,
                rtol=tolerance,
                atol=tolerance * 1e-3,
                err_msg=f"{group}/{field}, row {row}",
            )


def assert_promises(make, path, *, layers=None, sites=None, direction="gradient", tolerance=1e-9):
    """Training is untouched, and all five metrics are the naive ones. Returns the run."""
    tracked = made(make)
    run = tracked.track(five_metrics(direction), path)
    untracked = made(make)
    steps = untracked.naive_steps()
    assert_identical(tracked.states, untracked.states)
    names = list(layers or steps[0].layers())
    assert list(run["shift"]["layer"]) == list(run["activations"]["layer"]) == names
    for row, (step, following) in enumerate(pairwise(steps)):
        stats = step.activation_stats(sites or names, following, PERCENTILES, BINS)
        expected = {"shift": step.shift(layers), "activations": stats}
        assert_row(run, row, step.rays(direction=direction) | expected, tolerance)
    return run
