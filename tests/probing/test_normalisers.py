"""What counts as a normaliser follows from what a module does, not from its name."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from landscape.metrics import InvariantSharpness, LayerScales, ModeGap, Rescaling, VarianceShift
from landscape.models import LpNorm, Noise
from landscape.probing.layers.normalisers import is_normaliser
from tests.probing.cases import Case, classify


class Rms(nn.Module):
    def __init__(self, *shape, axis=-1, start=1.0):
        super().__init__()
        self.scale, self.axis = nn.Parameter(torch.full(shape, start)), axis

    def forward(self, x):
        return self.scale * x * (x.square().mean(self.axis, keepdim=True) + 1e-12).rsqrt()


class Whitener(nn.Module):
    """BN whose momentum is the share that is kept, as in Keras."""

    def __init__(self, size):
        super().__init__()
        self.momentum = 0.9
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))

    def forward(self, x):
        if not self.training:
            return (x - self.centre) / self.spread
        self.centre = self.centre.lerp(x.detach().mean(0), 1 - self.momentum)
        self.spread.lerp_(x.detach().std(0), 1 - self.momentum)
        return (x - x.mean(0)) / x.std(0)


class PreNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.block = nn.LayerNorm(6), nn.Linear(6, 6)

    def forward(self, x):
        return self.block(self.norm(x))


class ResponseNorm(nn.Module):
    def forward(self, x):
        return x * x.norm(dim=0) / x.norm()


class Sign(nn.Module):
    def forward(self, x):
        return x.sign()


def declared(module, answer):
    module.is_normaliser = answer
    return module


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        (nn.RMSNorm(6), True),
        (Rms(6), True),
        (Rms(6, start=0.0), True),
        (Rms(6).bfloat16(), True),
        (Rms(1, 6, 1, 1, axis=1), True),
        (Whitener(6).eval(), True),
        (LpNorm(6, 1), True),
        (declared(Sign(), True), True),
        (declared(nn.LayerNorm(6), False), False),
        (PreNorm(), False),
        (ResponseNorm(), False),
        (Sign(), False),
        (Noise(), False),
        (nn.Softmax(-1), False),
    ],
)
def test_by_behaviour_or_declaration(module, expected):
    state, random_state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    assert is_normaliser(module) is expected
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), random_state)


def test_metrics_treat_a_users_normaliser_as_one(tmp_path):
    rows = []
    for factor in (1, 8):
        case = Case(tmp_path / str(factor), Rms(1, 6))
        for weight in case.model[0].parameters():
            weight.data *= factor
        case.metrics = {"a": LayerScales(), "b": Rescaling(), "c": InvariantSharpness(tol=1e-6)}
        rows.append(case.track())
    run, scaled = rows
    assert list(run["a"]["layer"]) == ["0", "3"] and run["b"]["rescaled_parameters"] == 2
    assert run["b"]["rescaled_loss"] == pytest.approx(run["b"]["loss"])
    assert scaled["c"]["largest"] == pytest.approx(run["c"]["largest"], rel=1e-5)


def test_running_averages_are_recomputed_whatever_their_momentum_means(tmp_path):
    case = Case(tmp_path, Whitener(6))
    twin, case.metrics = copy.deepcopy(case.model).eval(), {"gap": ModeGap()}
    hidden = twin[0](case.batch[0]).detach()
    twin[1].centre, twin[1].spread = hidden.mean(0), hidden.std(0)
    found = case.track(steps=2)["gap"]["recomputed_loss"][0]
    assert found == pytest.approx(classify(twin, case.batch).item(), rel=1e-12)


@pytest.mark.parametrize(
    ("metric", "field"),
    [
        (ModeGap(), "recomputed_loss"),
        (Rescaling(), "rescaled_sharpness"),
        (VarianceShift(), "shift"),
        (InvariantSharpness(), "largest"),
    ],
)
def test_a_metric_with_nothing_to_act_on_says_so(metric, field, tmp_path):
    case = Case(tmp_path)
    case.optimizer = torch.optim.SGD([case.model[0].bias], 0.1)
    case.metrics = {"m": metric}
    run = case.track(steps=2)
    (text,) = run.warnings
    assert np.isnan(run["m"][field]).all() and f"{type(metric).__name__} found no" in text
