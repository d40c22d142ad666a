import copy
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from landscape.probing.curvature.second_order import FastSecondOrder
from landscape.probing.placement.vectors import flatten, unflatten
from tests.metrics.dense_hessian import MIDDLES, make_problem, problem


def product(probe, vector):
    return flatten(probe.hvp(unflatten(vector, probe.params)))


def assert_matches_finite_differences(net, probe):
    for _ in range(2):  # the second product reuses the graph
        vector = torch.randn_like(net.weights)
        assert_close(product(probe, vector), net.product(vector), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("microbatches", [1, 3])
@pytest.mark.parametrize("name", MIDDLES)
def test_whole_products_match_finite_differences(name, microbatches):
    net = make_problem(MIDDLES[name], microbatches)
    assert_matches_finite_differences(net, net.probe())


def test_some_names_give_their_block():
    net = problem("batch_norm")
    vector = torch.randn(4, 3).double()
    block = net.probe().hvp({"0.weight": vector})
    expected = torch.from_numpy(net.hessian[:12, :12]) @ vector.flatten()
    assert_close(flatten(block), expected, rtol=1e-6, atol=1e-7)


class Checkpointed(nn.Module):
    def __init__(self, reentrant=False):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(0.3), nn.Tanh())
        self.reentrant = reentrant

    def forward(self, x):
        return checkpoint(self.inner, x, use_reentrant=self.reentrant)


def checkpointed(reentrant=False):
    return [Checkpointed(reentrant)]


@pytest.mark.parametrize("microbatches", [1, 2])
def test_checkpointing_recomputes_the_frozen_model_not_the_live_one(microbatches):
    net = make_problem(checkpointed, microbatches)
    live = copy.deepcopy(net)
    probe = live.probe()
    for parameter in live.model.parameters():
        parameter.data += 1  # the step has been taken by the time that metrics run
    before = copy.deepcopy(live.model.state_dict())
    assert_matches_finite_differences(net, probe)
    assert_close(live.model.state_dict(), before, rtol=0, atol=0)


def test_reentrant_checkpointing_gives_the_same_products():
    usual, reentrant = (make_problem(partial(checkpointed, kind)) for kind in (False, True))
    assert_matches_finite_differences(usual, reentrant.probe())


class Attending(nn.Module):
    def forward(self, x):
        return scaled_dot_product_attention(x, x, x, dropout_p=0.3)


def test_a_backend_that_changes_the_draws_gives_way_to_finite_differences(monkeypatch):
    """CUDA's fused attention draws another mask than the math backend; a mock does so here."""
    math_backend = FastSecondOrder.forms[scaled_dot_product_attention]

    def drawing_otherwise(*args, **kwargs):
        torch.rand(3)
        return math_backend(*args, **kwargs)

    monkeypatch.setitem(FastSecondOrder.forms, scaled_dot_product_attention, drawing_otherwise)
    net = make_problem(lambda: [Attending()])
    assert_matches_finite_differences(net, probe := net.probe())
    assert probe.curvature().add_product.method == "finite_difference"
