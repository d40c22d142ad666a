import math

import numpy as np
import pytest
import torch
from torch import nn

from landscape.models import LpNorm, batch_norm, vgg

SIZES = {
    1: lambda x: np.abs(x).mean(),
    2: lambda x: np.sqrt((x**2).mean()),
    math.inf: lambda x: np.abs(x).max(),
}


@pytest.mark.parametrize("p", SIZES)
@pytest.mark.parametrize("shape", [(9, 3), (5, 3, 4, 2)])
def test_lp_norm_follows_its_formula_in_both_modes(p, shape):
    torch.manual_seed(0)
    norm, x = LpNorm(3, p).double(), torch.randn(shape, dtype=torch.float64) + 1
    nn.init.normal_(norm.weight), nn.init.normal_(norm.bias)
    trained, tested = norm(x).detach(), norm.eval()(x).detach()
    for channel in range(3):
        a, gamma, beta = (
            x[:, channel].numpy(),
            norm.weight[channel].item(),
            norm.bias[channel].item(),
        )
        mean, size = a.mean(), SIZES[p](a)
        np.testing.assert_allclose(trained[:, channel], gamma * (a - mean) / (size + 1e-5) + beta)
        running = gamma * (a - 0.1 * mean) / (0.9 + 0.1 * size + 1e-5) + beta
        np.testing.assert_allclose(tested[:, channel], running)


@pytest.mark.parametrize("p", SIZES)
def test_lp_norm_is_differentiated_through_its_statistics(p):
    torch.manual_seed(0)
    norm, x = LpNorm(2, p).double(), torch.randn(5, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(norm, x)
    zeros = torch.zeros_like(x, requires_grad=True)
    assert torch.autograd.grad(norm(zeros).square().sum(), zeros)[0].isfinite().all()


def test_a_bias_before_bn_gets_no_gradient():
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(3, 4), batch_norm(4, 0)).double()
    net(torch.randn(8, 3, dtype=torch.float64)).sin().sum().backward()
    assert net[0].bias.grad.abs().max() < 1e-12 < 1e-3 < net[0].weight.grad.abs().max()


def test_in_eval_mode_an_example_scores_the_same_alone():
    torch.manual_seed(0)
    net, x = vgg(width=2, norm=batch_norm), torch.randn(6, 3, 32, 32)
    in_training = net(x)
    net.eval()
    torch.testing.assert_close(net(x[:1]), net(x)[:1])
    assert not torch.allclose(net(x), in_training)


def test_gamma_and_beta_can_undo_bn():
    x, norm = torch.tensor([[2.0], [5], [-1], [8], [3]]), batch_norm(1, 0)
    nn.init.constant_(norm.weight, math.sqrt(9.04)), nn.init.constant_(norm.bias, 3.4)
    torch.testing.assert_close(norm(x), x)


def test_theorem_4_1():
    torch.manual_seed(0)
    n, gamma = 7, 1.7
    norm = batch_norm(1, 0, eps=1e-300).double()
    nn.init.constant_(norm.weight, gamma)
    x = torch.randn(n, 1, dtype=torch.float64, requires_grad=True)
    q = torch.randn(n, 1, dtype=torch.float64)
    (gradient,) = torch.autograd.grad(norm(x), x, q)
    variance = x.var(correction=0)
    normalised = (x - x.mean()) / variance.sqrt()
    remainder = q.square().sum() - q.sum() ** 2 / n - (q * normalised).sum() ** 2 / n
    torch.testing.assert_close(gradient.square().sum(), gamma**2 / variance * remainder)
