from functools import partial

import pytest
import torch
from torch.nn import functional as F

from landscape.errors import InputError
from landscape.models import Noise, batch_norm, resnet
from tests.probing.loops import Loop, assert_promises, examples, made


@pytest.mark.parametrize(("depth", "published"), [(20, 269_722), (56, 853_018)])
def test_the_published_nets_have_their_number_of_parameters(depth, published):
    assert sum(p.numel() for p in resnet(depth=depth, norm=batch_norm).parameters()) == published


@pytest.mark.parametrize("skips", [True, False])
def test_against_the_definition(skips):
    model = made(lambda: resnet((3, 7, 9), 5, 14, 2, skips=skips, norm=batch_norm)).double()
    images = torch.randn(4, 3, 7, 9).double()

    def layer(x, name, stride=1):
        x = F.conv2d(x, model.get_parameter(f"{name}.weight"), stride=stride, padding=1)
        return F.batch_norm(x, None, None, training=True)

    x = layer(images, "conv1").relu()
    for number, stride in enumerate([1, 1, 2, 1, 2, 1], 1):
        y = layer(layer(x, f"block{number}.conv1", stride).relu(), f"block{number}.conv2")
        if skips:
            y[:, : x.shape[1]] += x[:, :, ::stride, ::stride]
        x = y.relu()
    torch.testing.assert_close(model(images), model.head(x.mean((2, 3))))


def test_with_zero_gamma_a_block_starts_as_the_identity_and_can_learn():
    block = made(lambda: resnet(depth=8, width=2, zero_gamma=True, norm=batch_norm)).block1
    x = torch.rand(4, 2, 5, 5)
    assert torch.equal(block(x), x)
    block(x).square().sum().backward()
    assert block.norm2.weight.grad.all()


def test_arms_share_their_weights():
    arms = [{}, {"skips": False}, {"norm": batch_norm, "zero_gamma": True, "noise": Noise}]
    nets = [made(partial(resnet, depth=8, width=2, **arm)) for arm in arms]
    weights = [torch.cat([p.flatten() for p in net.parameters() if p.ndim > 1]) for net in nets]
    assert all(torch.equal(weights[0], other) for other in weights[1:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": 18}, "6n \\+ 2"),
        ({"input_shape": (10,)}, "needs images"),
        ({"zero_gamma": True}, "norm=none has none"),
        ({"zero_gamma": True, "skips": False, "norm": batch_norm}, "no signal"),
        ({"skips": "no"}, "true or false"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        resnet(**options)


@pytest.mark.parametrize(
    ("site", "arm"), [("conv", {}), ("noise", {"norm": batch_norm, "noise": Noise})]
)
def test_the_five_metrics_against_the_naive_oracle(site, arm, tmp_path):
    def make():
        model = resnet((1, 8, 8), 3, depth=8, width=2, **arm).double()
        return Loop(model, [[examples(6, 1, 8, 8)] for _ in range(2)])

    blocks = [f"block{block}.{site}{layer}" for block in (1, 2, 3) for layer in (1, 2)]
    assert_promises(make, tmp_path / "run.h5", sites=[f"{site}1", *blocks, "head"])
