import pytest
import torch
from torch import nn
from torch.nn import functional

from landscape.errors import InputError
from landscape.models import Noise, layer_norm
from landscape.models.replacing import batch_norms, replace_batch_norms

X = torch.randn(6, 2, 4, 4, generator=torch.Generator().manual_seed(0))


class Fused(nn.BatchNorm2d):
    """Shaped like timm's BatchNormAct2d."""

    def __init__(self, channels):
        super().__init__(channels, eps=0.1)
        self.act = nn.Tanh()

    def forward(self, x):
        return self.act(super().forward(x))


class Doubling(nn.BatchNorm2d):
    def forward(self, x):
        return 2 * super().forward(x)


class Net(nn.Module):
    def __init__(self, kind=Fused):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.first, self.last = nn.Conv2d(2, 3, 1), kind(3), nn.BatchNorm1d(3)
        self.again = self.last
        nn.init.normal_(self.first.weight)

    def forward(self, x):
        return self.last(self.first(self.conv(x)).view(len(x), -1).view(len(x), 3, 16))


def replaced(norm, noise=None):
    replace_batch_norms(model := Net(), norm, noise, lambda: X)
    return model


def test_without_bn_a_fused_activation_stays():
    model = replaced(None)
    assert not batch_norms(model)
    assert torch.equal(model(X), Net().conv(X).tanh().flatten(2))


def test_another_normaliser_takes_over_gamma_and_knows_its_axes():
    model, old = replaced(layer_norm), Net()
    hidden = functional.group_norm(old.conv(X), 1, old.first.weight).tanh()
    torch.testing.assert_close(model(X), functional.layer_norm(hidden.flatten(2), (3, 16)))
    assert model.again is model.last


def test_noise_comes_between_the_models_own_bn_and_its_activation():
    model = replaced({}, lambda: Noise(shift=5))
    assert model.first(X[:, [0, 1, 1]]).abs().max() <= 1
    assert not torch.equal(model(X), model(X))
    torch.testing.assert_close(replaced({}, Noise).eval()(X), Net().eval()(X))


def test_bn_is_kept_with_the_settings_that_are_given():
    model = replaced({"momentum": 0.5})
    assert (type(model.first), model.first.eps, model.first.momentum) == (Fused, 0.1, 0.5)


def test_a_layer_that_does_more_than_bn_is_refused():
    with pytest.raises(InputError, match="first is a Doubling"):
        replace_batch_norms(Net(Doubling), None, None, lambda: X)
