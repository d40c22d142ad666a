"""L(w) = ½ wᵀAw, where every ray metric can be written down."""

import numpy as np
import pytest
import torch
from torch import nn

from landscape.metrics import BetaSmoothness, CovariateShift, GradientPredictiveness, LossLandscape
from tests.probing.cases import log_of_calls
from tests.probing.loops import Loop, assert_row

A = np.array([[3.0, 1, 0], [1, 2, -1], [0, -1, 5]])
START, LR, MULTIPLES = np.array([1.0, -2, 0.5]), 0.05, (-1, 0.5, 1, 30)
RAYS = {"loss": LossLandscape, "gradient": GradientPredictiveness, "beta": BetaSmoothness}


def quadratic(steps=3, calls=lambda _: None, **options):
    def loss_fn(model, matrix):
        calls(None)
        return model["w"] @ matrix @ model["w"] / 2

    model = nn.ParameterDict({"w": torch.tensor(START)})
    optimizer = torch.optim.SGD(model.parameters(), lr=LR, **options)
    return Loop(model, [[torch.tensor(A)]] * steps, loss_fn, optimizer)


@pytest.mark.parametrize("direction", ["gradient", "update"])
def test_ray_metrics_with_momentum(direction, tmp_path):
    metrics = {name: kind(MULTIPLES, direction) for name, kind in RAYS.items()}
    run = quadratic(momentum=0.9).track(metrics, tmp_path / "run.h5")
    w, velocity, m, norm = START, 0, np.array(MULTIPLES), np.linalg.norm
    for step in range(3):
        g = A @ w
        velocity = 0.9 * velocity + g
        d = LR * (g if direction == "gradient" else velocity)
        moved = g - np.outer(m, A @ d)
        expected = {
            "loss": {
                "base_loss": w @ g / 2,
                "loss": w @ g / 2 - m * (g @ d) + m**2 * (d @ A @ d) / 2,
            },
            "gradient": {
                "difference": abs(m) * norm(A @ d),
                "cosine": moved @ g / norm(moved, axis=1) / norm(g),
            },
            "beta": {"ratio": [norm(A @ d) / norm(d)] * 4, "beta": norm(A @ d) / norm(d)},
        }
        assert_row(run, step, expected, 1e-12)
        w = w - LR * velocity
    assert run["beta"].attrs["direction"] == direction
    assert list(run["beta"]["multiple"]) == list(MULTIPLES)


def test_the_three_ray_metrics_cost_one_pass_per_multiple(tmp_path):
    calls = log_of_calls()
    metrics = {name: kind(MULTIPLES) for name, kind in RAYS.items()}
    quadratic(steps=4, calls=calls.append).track(metrics, tmp_path / "run.h5", every=2)
    assert len(calls) == 4 + 2 * (2 + len(MULTIPLES))  # training; w, its check, each multiple


def test_covariate_shift_of_two_numbers(tmp_path):
    """L = ½ (b·a·x)², so ∂L/∂b = b·a²·x², and a moves by −lr·a·b²·x²."""
    a, b, x, lr = 1.5, -0.7, 2.0, 0.1
    model = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Linear(1, 1, bias=False)).double()
    nn.init.constant_(model[0].weight, a)
    nn.init.constant_(model[1].weight, b)
    loop = Loop(model, [[torch.tensor([x]).double()]], lambda net, x: net(x).square().sum() / 2)
    run = loop.track({"shift": CovariateShift()}, tmp_path / "run.h5")
    difference = abs(b * x**2 * ((a - lr * a * b**2 * x**2) ** 2 - a**2))
    assert_row(run, 0, {"shift": {"difference": [0, difference], "cosine": [1, 1]}}, 1e-12)
