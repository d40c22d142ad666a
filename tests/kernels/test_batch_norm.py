import copy

import pytest
import torch
from torch import nn

from landscape.data import Batches, fashion_sample
from landscape.models import batch_norm, vgg


@pytest.mark.parametrize("momentum", [0.3, None])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_it_is_the_same_function_as_torchs(momentum, memory_format):
    torch.manual_seed(0)
    ours, stock = batch_norm(3, 2).double(), nn.BatchNorm2d(3).double()
    ours.momentum = stock.momentum = momentum
    nn.init.normal_(ours.weight), nn.init.normal_(ours.bias)
    stock.load_state_dict(ours.state_dict())
    for _ in range(3):
        x = torch.randn(4, 3, 5, 2, dtype=torch.float64) + 2
        x = x.contiguous(memory_format=memory_format).requires_grad_()
        found = []
        for norm in (ours, stock):
            y, inputs = norm(x), (x, *norm.parameters())
            first = torch.autograd.grad(y.sin().sum(), inputs, create_graph=True)
            second = torch.autograd.grad(sum(part.cos().sum() for part in first), inputs)
            found.append((y, first, second, norm.state_dict()))
        torch.testing.assert_close(*found, rtol=1e-10, atol=1e-10)


def test_float32_gradients_of_a_real_batch_are_close_to_float64():
    torch.manual_seed(0)
    images, labels = Batches(fashion_sample(), 128, seed=0)[0]
    single = vgg((1, 28, 28), width=4, norm=batch_norm)
    gradients = []
    for net, inputs in ((single, images), (copy.deepcopy(single).double(), images.double())):
        loss = nn.functional.cross_entropy(net(inputs), labels)
        gradients.append(
            torch.cat([g.flatten() for g in torch.autograd.grad(loss, net.parameters())])
        )
    assert (gradients[0] - gradients[1]).norm() < 2e-3 * gradients[1].norm()


def test_a_third_derivative_is_refused():
    x = torch.randn(4, 2, 3, 3, requires_grad=True)
    (first,) = torch.autograd.grad(batch_norm(2, 2)(x).sin().sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="only twice"):
        torch.autograd.grad(first.square().sum(), x, create_graph=True)
