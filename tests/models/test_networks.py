import math

import pytest
import torch
from torch import nn

from landscape.errors import InputError
from landscape.models import Noise, batch_norm, deep_linear, vgg

PUBLISHED = {
    11: [1, "M", 2, "M", 4, 4, "M", 8, 8, "M", 8, 8, "M"],
    16: [1, 1, "M", 2, 2, "M", 4, 4, 4, "M", 8, 8, 8, "M", 8, 8, 8, "M"],
}


def textbook_vgg(depth, width, bn):
    layers, channels = [], 3
    for entry in PUBLISHED[depth]:
        if entry == "M":
            layers.append(nn.MaxPool2d(2))
            continue
        layers.append(nn.Conv2d(channels, channels := entry * width, 3, padding=1, bias=not bn))
        layers += [nn.BatchNorm2d(channels), nn.ReLU()] if bn else [nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels, 10)).double()


@pytest.mark.parametrize("depth", PUBLISHED)
@pytest.mark.parametrize("bn", [False, True])
def test_vgg_computes_what_the_textbook_net_does(depth, bn):
    torch.manual_seed(0)
    ours = vgg(depth=depth, width=3, norm=batch_norm if bn else None).double()
    theirs = textbook_vgg(depth, 3, bn)
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))
    x = torch.randn(5, 3, 32, 32, dtype=torch.float64)
    results = []
    for net in (ours, theirs):
        output = net(x)
        results.append((output, *torch.autograd.grad(output.sin().sum(), list(net.parameters()))))
    torch.testing.assert_close(*results, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("factory", [vgg, deep_linear])
def test_arms_share_glorot_weights(factory):
    arms = []
    for options in ({}, {"norm": batch_norm}, {"norm": batch_norm, "noise": Noise}):
        torch.manual_seed(3)
        named = factory(width=16, **options).named_parameters()
        arms.append({name: weight for name, weight in named if weight.ndim > 1})
    torch.testing.assert_close(arms[1], arms[0], rtol=0, atol=0)
    torch.testing.assert_close(arms[2], arms[0], rtol=0, atol=0)
    for weight in arms[0].values():
        fans = sum(weight.shape[:2]) * weight[0, 0].numel()
        assert 0.9 < weight.abs().max() / math.sqrt(6 / fans) <= 1


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 64, 40), (3, 9, 33)])
def test_vgg_takes_images_of_any_size(shape):
    assert vgg(shape, outputs=7, width=1)(torch.randn(2, *shape)).shape == (2, 7)


def test_the_deep_linear_network_is_a_product_of_25_matrices():
    net, x = deep_linear().double(), torch.randn(4, 10, dtype=torch.float64)
    assert [p.shape for p in net.parameters()] == [(10, 10)] * 25
    torch.testing.assert_close(
        net(x), torch.linalg.multi_dot([x, *(p.T for p in net.parameters())])
    )


def test_activations_are_taken_after_the_normaliser_and_the_noise():
    def sites(**options):
        return list(deep_linear(depth=3, **options).activation_sites().values())

    assert sites() == ["linear1", "linear2", "linear3"]
    assert sites(norm=batch_norm) == ["norm1", "norm2", "linear3"]
    assert sites(norm=batch_norm, noise=Noise) == ["noise1", "noise2", "linear3"]


@pytest.mark.parametrize("options", [{"width": 0}, {"width": 1.5}, {"depth": 13}])
def test_impossible_sizes_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        vgg(**options)
