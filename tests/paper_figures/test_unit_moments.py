from functools import partial

import pytest
import torch

import landscape
from landscape.models import batch_norm, mlp
from landscape.paper_figures.metrics import unit_moments


def measured(net, inputs, **settings):
    def loss(model, batch):
        return model(batch).square().mean()

    metrics = {"moments": partial(unit_moments, **settings)}
    return landscape.measure(net, loss, [inputs], metrics)["moments"]


def test_the_moments_on_each_side_of_bn():
    net = mlp((5,), depth=1, width=3, activation="sigmoid", norm=batch_norm).double()
    net.norm1.weight.data.fill_(2)
    net.norm1.bias.data.fill_(7)
    inputs = 3 * torch.randn(16, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    entering = inputs.numpy() @ net.linear1.weight.detach().numpy().T

    before = measured(net, inputs, module="linear1", side="output")
    assert before["channel_mean"][0] == pytest.approx(entering.mean(axis=0))
    assert before["channel_variance"][0] == pytest.approx(entering.var(axis=0))
    after = measured(net, inputs, module="sigmoid1", side="input")
    assert after["channel_mean"][0] == pytest.approx([7] * 3)
    assert after["channel_variance"][0] == pytest.approx([4] * 3, rel=1e-3)
