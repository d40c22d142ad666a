"""The ratio passes 1 exactly where the real optimiser starts to diverge."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim import SGD, Adam, AdamW

from landscape import MetricError, Tracker, measure, open_run
from landscape.metrics import Stability
from tests.metrics.dense_hessian import MIDDLES, classify, make_problem

# An ε far above the gradient holds Adam's preconditioner still.
STILL = {"betas": (0.6, 0.9), "eps": 1.0, "lr": 0.1}
OPTIMIZERS = {
    "sgd": (partial(SGD, lr=0.1), 20),
    "decay": (partial(SGD, lr=0.1, weight_decay=3), 20),
    "momentum": (partial(SGD, lr=0.1, momentum=0.5), 30),
    "dampening": (partial(SGD, lr=0.1, momentum=0.5, dampening=0.25), 40),
    "nesterov": (partial(SGD, lr=0.1, momentum=0.5, nesterov=True), 15),
    "adam": (partial(Adam, **STILL), 80),
    "adam_decay": (partial(Adam, weight_decay=9, **STILL), 80),
    "amsgrad": (partial(Adam, amsgrad=True, **STILL), 80),
    "adamw": (partial(AdamW, weight_decay=3, **STILL), 68),
}
SHAPE = torch.tensor([[1.0, 0.4], [0.4, 0.7]]).double()


def bowl(model, hessian):
    w = torch.cat([model["a"], model["b"]])
    return w @ hessian @ w / 2


def trained(make, hessian, groups, steps):
    model = nn.ParameterDict({name: torch.full((1,), 1e-40, dtype=torch.float64) for name in "ab"})
    optimizer = make([{"params": [model["a"]]}, {"params": [model["b"]], **groups}])
    sizes = []
    for _ in range(steps):
        optimizer.zero_grad()
        bowl(model, hessian).backward()
        optimizer.step()
        sizes.append(model["a"].abs().item())
    row = measure(model, bowl, [hessian], {"s": Stability(tol=1e-8)}, optimizer)["s"]
    return row, sizes


@pytest.mark.parametrize("groups", [{}, {"lr": 0.25, "weight_decay": 0}], ids=["alike", "unlike"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_quadratic_diverges_just_above_the_threshold_and_not_just_below(name, groups):
    make, threshold = OPTIMIZERS[name]
    scale = 20.0
    for _ in range(3):  # weight decay makes the ratio not quite proportional
        scale /= float(trained(make, scale * SHAPE, groups, 20)[0]["ratio"])
    for factor in (0.98, 1.02):
        row, sizes = trained(make, factor * scale * SHAPE, groups, 120)
        assert row["threshold"] == pytest.approx(threshold)
        assert row["ratio"] == pytest.approx(factor, abs=0.01)
        assert (sizes[-1] > sizes[-21]) == (factor > 1)


@pytest.mark.parametrize("amsgrad", [False, True])
def test_adams_preconditioner_is_that_of_the_real_update(amsgrad, tmp_path):
    """With clipping, and a schedule that changes β₁ and lr before the block ends."""
    problem = make_problem(MIDDLES["plain"])
    model, (batch,) = problem.model, problem.batches
    optimizer = Adam(model.parameters(), betas=(0.9, 0.5), amsgrad=amsgrad)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=10)
    chosen = {"s": Stability(tol=1e-6)}
    with Tracker(model, optimizer, classify, chosen, 3, tmp_path / "run.h5") as tracker:
        for step in range(4):
            before, hessian = problem.weights, problem.hessian if step == 3 else None
            lr, (beta, _) = (optimizer.param_groups[0][key] for key in ("lr", "betas"))
            with tracker.step(batch):
                optimizer.zero_grad()
                classify(model, batch).backward()
                nn.utils.clip_grad_norm_(model.parameters(), 0.1 / (1 + step))
                optimizer.step()
                schedule.step()
    average = torch.cat([optimizer.state[p]["exp_avg"].flatten() for p in model.parameters()])
    scale = ((before - problem.weights) / (lr * average)).sqrt().numpy()
    row = open_run(tmp_path / "run.h5")["s"]
    expected = np.linalg.eigvalsh(scale[:, None] * hessian * scale)[-1]
    assert row["largest"][-1] == pytest.approx(expected, rel=1e-5)
    assert row["threshold"][-1] == pytest.approx(2 * (1 + beta) / (1 - beta) / lr)


def test_a_warm_up_from_zero_is_far_from_the_edge():
    row, _ = trained(partial(SGD, lr=0), SHAPE, {}, 1)
    assert row["largest"] == pytest.approx(np.linalg.eigvalsh(SHAPE)[-1])
    assert row["threshold"] == np.inf and row["ratio"] == 0


class Signed(SGD):
    pass


@pytest.mark.parametrize("kind", [torch.optim.RMSprop, torch.optim.NAdam, Signed])
def test_another_optimiser_is_refused_by_name(kind):
    with pytest.raises(MetricError, match=f"threshold of {kind.__name__} is not known"):
        trained(kind, SHAPE, {}, 1)
