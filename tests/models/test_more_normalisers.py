from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional

from landscape import models
from landscape.errors import InputError

NORMS = [
    models.batch_norm,
    partial(models.ghost_norm, size=2),
    models.layer_norm,
    models.group_norm,
    partial(models.lp_norm, p=1),
]


def test_lp_norm_refuses_a_batch_of_one_value():
    with pytest.raises(InputError, match="batch of one"):
        models.lp_norm(3, 0, p=1)(torch.ones(1, 3))


def test_layer_norm_on_the_textbook_rows():
    rows = torch.tensor([[2.0, 4, 6], [1, 3, 5], [0, 0, 0]])
    expected = torch.tensor([[-1.2247, 0, 1.2247]] * 2 + [[0, 0, 0]])
    torch.testing.assert_close(models.layer_norm(3, 0)(rows), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("factory", "groups"),
    [(models.layer_norm, 1), (models.group_norm, 4), (models.instance_norm, 8)],
)
def test_a_nearly_constant_channels_last_image_is_normalised_accurately(factory, groups):
    torch.manual_seed(0)
    x = (3 + 1e-3 * torch.randn(2, 8, 16, 16)).contiguous(memory_format=torch.channels_last)
    rows = x.double().reshape(2 * groups, -1)
    expected = functional.layer_norm(rows, rows.shape[1:]).view(x.shape)
    torch.testing.assert_close(factory(8, 2)(x).double(), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("sizes", [(3, 3), (3, 3, 5), (5,)])
@pytest.mark.parametrize("positions", [(), (2, 3)])
def test_ghost_norm_is_bn_on_each_group(sizes, positions):
    torch.manual_seed(0)
    norm = models.ghost_norm(2, len(positions), size=3).double()
    nn.init.normal_(norm.weight), nn.init.normal_(norm.bias)
    x = torch.randn(sum(sizes), 2, *positions, dtype=torch.float64, requires_grad=True)
    parts = x.split(sizes)
    expected = [functional.batch_norm(p, None, None, norm.weight, norm.bias, True) for p in parts]
    torch.testing.assert_close(norm(x), torch.cat(expected))
    channels = [p.detach().transpose(0, 1).flatten(1) for p in parts]
    torch.testing.assert_close(
        norm.running_mean, sum(c.mean(1) for c in channels) / len(sizes) / 10
    )
    variance = sum(c.var(1) for c in channels) / len(sizes)
    torch.testing.assert_close(norm.running_var, 0.9 + variance / 10)
    assert torch.autograd.gradcheck(norm, x, fast_mode=True)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("model", [models.mlp, models.vgg, partial(models.deep_linear, depth=3)])
def test_every_normaliser_passes_gradients_in_every_model(model, norm):
    torch.manual_seed(0)
    net = model((1, 8, 8), width=12, norm=norm, noise=models.Noise)
    net(torch.randn(4, 1, 8, 8)).square().sum().backward()
    assert net.norm1.weight.shape == (12,)
    assert all(p.grad.isfinite().all() and p.grad.any() for p in net.parameters())


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"norm": models.instance_norm}, "positions"),
        ({"norm": models.group_norm, "width": 4}, "one value each"),
        ({"norm": partial(models.group_norm, groups=3)}, "must divide"),
        ({"norm": models.layer_norm, "width": 1}, "one unit"),
        ({"norm": partial(models.ghost_norm, size=1)}, "2 or more"),
        ({"activation": "gelu"}, "relu, sigmoid, tanh"),
        ({"norm_at": "behind"}, "before, after"),
        ({"dropout": 1}, "below 1"),
        ({"dropout": 0.5, "depth": 1}, "needs two"),
        ({"init_scale": 0}, "above 0"),
    ],
)
def test_what_has_no_meaning_is_refused(options, reason):
    with pytest.raises(InputError, match=reason):
        models.mlp(**options)


@pytest.mark.parametrize(
    ("options", "order"),
    [
        ({"dropout": 0.5}, "linear1 norm1 relu1 dropout2 linear2 norm2 relu2 head"),
        (
            {"dropout": 0.5, "dropout_at": "head", "norm_at": "after", "activation": "tanh"},
            "linear1 tanh1 norm1 linear2 tanh2 norm2 dropout head",
        ),
    ],
)
def test_placement(options, order):
    net = models.mlp(depth=2, norm=models.batch_norm, **options)
    assert list(dict(net.named_children()))[1:] == order.split()
    assert (net.linear1.bias is not None) == ("norm_at" in options)


@pytest.mark.parametrize("model", [models.mlp, models.vgg, models.deep_linear])
def test_arms_start_from_the_same_weights_times_the_scale(model):
    def matrices(**options):
        torch.manual_seed(0)
        return [p for p in model(width=2, **options).parameters() if p.ndim > 1]

    scaled = matrices(norm=models.batch_norm, init_scale=4)
    torch.testing.assert_close(scaled, [4 * weight for weight in matrices()])
