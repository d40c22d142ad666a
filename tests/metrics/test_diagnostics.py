import copy
import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import mse_loss

from landscape import Tracker, open_run
from landscape.metrics import ModeGap, Saturation, VarianceShift
from landscape.models import LpNorm


def loss_fn(model, batch):
    return mse_loss(model(batch[0]), batch[1])


def measured(model, metric, batches, tmp_path):
    """The metric's table, and a copy of the model from before each step."""
    optimizer, copies = torch.optim.SGD(model.parameters(), 0.1), []
    with Tracker(model, optimizer, loss_fn, {"m": metric}, every=1, path=tmp_path / "r.h5") as t:
        for batch in batches:
            copies.append(copy.deepcopy(model))
            with t.step(batch):
                optimizer.zero_grad()
                loss_fn(model, batch).backward()
                optimizer.step()
    return open_run(tmp_path / "r.h5")["m"], copies


def some_batches():
    torch.manual_seed(0)
    return [(2 + 3 * torch.randn(16, 3).double(), torch.randn(16, 1).double()) for _ in range(3)]


def test_saturation_of_modules_and_functions(tmp_path):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.gain, self.relu = nn.Parameter(torch.ones(())), nn.ReLU(inplace=True)

        def forward(self, x):
            x = self.gain * x
            return torch.sigmoid(x) + x.tanh() + self.relu(x.clone())

    # A tenth of the steepest slope is at ±3.637 for the sigmoid, and at ±1.818 for tanh.
    x = torch.tensor([[3.7, 3.6, -1.0, 1.8], [-3.7, 1.9, -1.9, 0.5]])
    table, _ = measured(Net(), Saturation(), [(x, x)], tmp_path)
    assert table["layer"].tolist() == ["model", "model#2", "relu"]
    assert table["saturated"].tolist() == [[2 / 8, 5 / 8, 3 / 8]]
    assert table["dead"].tolist() == [[1 / 4, 2 / 4, 1 / 4]]


def test_a_nan_is_not_counted_as_healthy(tmp_path):
    x = torch.full((2, 1), math.nan)
    table, _ = measured(nn.Sequential(nn.Linear(1, 1), nn.Tanh()), Saturation(), [(x, x)], tmp_path)
    assert np.isnan(table["saturated"]).all() and np.isnan(table["dead"]).all()


@pytest.mark.parametrize("norm", [nn.BatchNorm1d, lambda channels: LpNorm(channels, 1)])
@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (0.5, 2)])
def test_mode_gap_against_copies(norm, gain, offset, tmp_path):
    batches = some_batches()
    model = nn.Sequential(nn.Linear(3, 4), norm(4), nn.Tanh(), nn.Linear(4, 1)).double()
    untracked = copy.deepcopy(model)
    table, copies = measured(model, ModeGap(gain, offset), batches, tmp_path)
    scored, other = ((gain * x + offset, y) for x, y in batches[1:])
    net = copies[1]
    expected = [loss_fn(net.eval(), scored).item(), loss_fn(net.train(), scored).item()]
    net[1].momentum = 1
    net(other[0])
    expected.append(loss_fn(net.eval(), scored).item())
    found = [table[field][1] for field in ("eval_loss", "train_loss", "recomputed_loss")]
    np.testing.assert_allclose(found, expected)
    assert np.isnan(table["recomputed_loss"][-1])
    measured(untracked, lambda probe: 0, batches, tmp_path / "again")
    torch.testing.assert_close(model.state_dict(), untracked.state_dict(), rtol=0, atol=0)
    assert model[1].momentum == 0.1


def test_dropout_of_a_half_halves_the_variance_in_eval_mode(tmp_path):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Dropout(0.5), nn.BatchNorm1d(4, momentum=1))
    batches = [(3 * torch.randn(8000, 4), torch.zeros(8000, 4)) for _ in range(2)]
    table, _ = measured(model, VarianceShift(), batches, tmp_path)
    np.testing.assert_allclose(table["eval_ratio"][0], batches[0][0].var(0).mean(), rtol=1e-5)
    found = [table["train_ratio"][1, 0], table["eval_ratio"][1, 0], table["shift"][1]]
    np.testing.assert_allclose(found, [1, 0.5, 2], rtol=0.06)


def test_without_bn_there_is_no_variance_shift(tmp_path):
    table, _ = measured(nn.Linear(3, 1).double(), VarianceShift(), some_batches(), tmp_path)
    assert np.isnan(table["shift"]).all()


@pytest.mark.parametrize("kind", [nn.Sigmoid, nn.Tanh, nn.ReLU, nn.GELU, nn.SiLU])
def test_saturation_follows_the_slope_that_autograd_finds(kind, tmp_path):
    x = torch.linspace(-6, 6, 2000, dtype=torch.float64).view(-1, 1)
    (slope,) = torch.autograd.grad(kind()(leaf := x.clone().requires_grad_()).sum(), leaf)
    identity = nn.Linear(1, 1, bias=False).double()
    nn.init.ones_(identity.weight)
    table, _ = measured(nn.Sequential(identity, kind()), Saturation(0.3), [(x, x)], tmp_path)
    expected = (slope < 0.3 * slope.max()).double().mean().item()
    assert table["saturated"][0, 0] == pytest.approx(expected)
