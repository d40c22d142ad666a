"""Against closed forms on quadratics, and against a dense Hessian."""

import copy
from itertools import product

import numpy as np
import pytest
import torch
from torch import nn

from landscape import Tracker, measure, open_run
from landscape.metrics import AdaptiveSharpness, UpdateSharpness

H = torch.tensor([[4.0, 1, -2], [1, 3, 0], [-2, 0, 5]], dtype=torch.float64)


def point(dtype=torch.float64):
    return nn.ParameterDict({"w": torch.tensor([[1.0, -2, 0.5]], dtype=dtype)})


def quadratic(model, centre):
    return ((w := model["w"] - centre) @ H.to(w) * w).sum() / 2


def measured(metric, model, optimizer=None, centre=0.0, loss_fn=quadratic):
    return measure(model, loss_fn, [torch.as_tensor(centre)], {"m": metric}, optimizer)["m"]


def test_the_ratio_is_one_where_the_step_leaves_the_loss_unchanged():
    model = point()
    g = model["w"].detach()[0] @ H
    along = float(g @ H @ g / (g @ g))
    found = measured(UpdateSharpness(), model, torch.optim.SGD(model.parameters(), 2 / along))
    assert (found["value"], found["ratio"]) == pytest.approx((along, 1))


def test_an_uphill_update_has_no_ratio_and_no_update_has_no_value():
    model = point()
    uphill = torch.optim.SGD(model.parameters(), 0.1, maximize=True)
    found = measured(UpdateSharpness(), model, uphill)
    assert found["value"] > 0 and np.isnan(found["ratio"])
    assert np.isnan(measured(UpdateSharpness(), model, torch.optim.SGD([model["w"]], 0))["value"])


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs a torch with Muon")
def test_muons_update_in_a_tracker_and_in_measure(tmp_path):
    model, chosen = point(), {"u": UpdateSharpness(), "a": AdaptiveSharpness(samples=2)}
    optimizer, before = torch.optim.Muon(model.parameters(), 0.1), model["w"].detach().clone()
    result = measure(model, quadratic, [torch.zeros(1)], chosen, optimizer)
    with Tracker(model, optimizer, quadratic, chosen, path=tmp_path / "run.h5") as tracker:  # noqa: SIM117
        with tracker.step(torch.zeros(1)):
            quadratic(model, 0).backward()
            optimizer.step()
    run, step = open_run(tmp_path / "run.h5"), (model["w"].detach() - before)[0]
    expected = float(step @ H @ step / (-2 * before[0] @ H @ step))
    assert (run["u"]["ratio"][0], result["u"]["ratio"]) == pytest.approx((expected, expected))
    assert run["a"]["worst"][0] == result["a"]["worst"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_small_radius_gives_the_slope_and_the_diagonal(dtype):
    radius, w = 1e-5, point()["w"].detach()[0]
    found = measured(AdaptiveSharpness(radius, samples=200), point(dtype))
    assert found["worst"] == pytest.approx(radius * float((H @ w * w).abs().sum()), rel=1e-4)
    expected = radius**2 / 2 * float(H.diag() @ w**2)
    assert abs(found["average"] - expected) < 3 * found["standard_error"] < 0.3 * expected


def test_at_a_minimum_the_worst_is_the_highest_corner():
    w = point()["w"].detach()[0]
    corners = [0.1 * w * torch.tensor(signs) for signs in product((-1, 1), repeat=3)]
    found = measured(AdaptiveSharpness(0.1, samples=2), point(), centre=w)["worst"]
    assert found == pytest.approx(max(float(each @ H @ each / 2) for each in corners))


def test_the_worst_may_lie_inside():
    loss_fn = lambda m, b: -(m["w"] - 1.03 * b).square().sum()  # noqa: E731
    w = point()["w"].detach()
    found = measured(AdaptiveSharpness(0.1, 40, 2), point(), centre=w, loss_fn=loss_fn)
    assert found["worst"] == pytest.approx(float((0.03 * w).square().sum()), rel=1e-3)


def test_scaling_the_weights_before_bn_changes_nothing():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4, eps=1e-12), nn.Linear(4, 1)).double()
    scaled, x = copy.deepcopy(model), torch.randn(8, 3).double()
    for parameter in scaled[0].parameters():
        parameter.data *= 7
    one, other = (
        measured(AdaptiveSharpness(0.1, 3, 2), m, None, x, lambda m, b: m(b).tanh().square().mean())
        for m in (model, scaled)
    )
    np.testing.assert_allclose(list(one.values()), list(other.values()), 1e-6)
