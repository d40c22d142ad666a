"""Each new layer and update rule, against a closed form in float64."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import conv2d, cross_entropy

from landscape import models
from tests.studies.mechanisms.loading import load

study = load("normalisers", "networks", "projected_sgd")
AXES, EPS = (0, 2, 3), 1e-5
close = partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-11)


def drawn(*shape, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def through(layer):
    """x, γ, β and ∂L/∂y; then y, and the gradients of x, γ and β."""
    x, upstream = (2 * drawn(5, 3, 4, 2) + 1).requires_grad_(), drawn(5, 3, 4, 2, seed=1)
    layer.double()
    layer.weight.data, layer.bias.data = drawn(3, seed=2), drawn(3, seed=3)
    (y := layer(x)).backward(upstream)
    given = x, layer.weight.view(3, 1, 1), layer.bias.view(3, 1, 1), upstream
    found = y, x.grad, layer.weight.grad, layer.bias.grad
    return [part.detach().numpy() for part in given], [part.detach().numpy() for part in found]


def assert_layer(found, gamma, beta, upstream, inner, by_x):
    """For y = γ · inner + β."""
    expected = gamma * inner + beta, by_x, (upstream * inner).sum(AXES), upstream.sum(AXES)
    for ours, theirs in zip(found, expected, strict=True):
        close(ours, theirs)


@pytest.mark.parametrize(
    ("off", "stops"),
    [
        ((), False),
        (("mean_gradient",), True),
        (("variance_gradient",), True),
        (("mean_gradient", "variance_gradient"), True),
        (("scale",), False),
        (("centre",), False),
    ],
)
def test_bn_with_a_part_taken_out(off, stops):
    layer = study.normalisers.PartialBatchNorm(3, 2, momentum=1, **dict.fromkeys(off, False))
    (x, gamma, beta, upstream), found = through(layer)
    mean = partial(np.mean, axis=AXES, keepdims=True)
    mu = 0 if "centre" in off else mean(x)
    sigma = 1 if "scale" in off else np.sqrt(x.var(AXES, keepdims=True) + EPS)
    inner, by_x = (x - mu) / sigma, upstream
    if not {"centre", "mean_gradient"} & set(off):
        by_x = by_x - mean(upstream)
    if not {"scale", "variance_gradient"} & set(off):
        by_x = by_x - (x - mean(x)) / sigma * mean(upstream * inner)
    assert_layer(found, gamma, beta, upstream, inner, gamma / sigma * by_x)
    assert layer.stops_gradient is stops

    # In eval mode, other examples meet this batch's statistics, with the unbiased variance.
    other = drawn(2, 3, 4, 2, seed=4)
    sigma = 1 if "scale" in off else np.sqrt(x.var(AXES, ddof=1, keepdims=True) + EPS)
    close(layer.eval()(other).detach(), gamma * (other.numpy() - mu) / sigma + beta)


def test_with_all_its_parts_it_is_torchs_bn():
    ours, torchs = study.normalisers.PartialBatchNorm(3, 2), nn.BatchNorm2d(3)
    for one, other in zip(through(ours)[1], through(torchs)[1], strict=True):
        close(one, other)
    close(ours.running_mean, torchs.running_mean)
    close(ours.running_var, torchs.running_var)


def test_rms_norm():
    (x, gamma, beta, upstream), found = through(study.normalisers.RmsNorm(3, 2))
    mean = partial(np.mean, axis=(1, 2, 3), keepdims=True)
    size = np.sqrt(mean(x**2) + EPS)
    by_x = (gamma * upstream - x / size * mean(gamma * upstream * x / size)) / size
    assert_layer(found, gamma, beta, upstream, x / size, by_x)


def test_dyt():
    layer = study.normalisers.DynamicTanh(3, 2)
    small = 1e-3 * drawn(2, 3, 2, 2).float()
    torch.testing.assert_close(layer(small), small, rtol=1e-5, atol=0)
    (x, gamma, beta, upstream), found = through(layer)
    slope = gamma * upstream / np.cosh(0.5 * x) ** 2
    assert_layer(found, gamma, beta, upstream, np.tanh(0.5 * x), 0.5 * slope)
    close(layer.alpha.grad, (slope * x).sum())


def test_weight_standardisation():
    plain = nn.Conv2d(3, 4, 3, padding=1).double()
    layer = study.networks.StandardisedConvolution(plain).double()
    layer.gain.data = drawn(4, seed=5)
    x, upstream = drawn(2, 3, 4, 4), drawn(2, 4, 4, 4, seed=1)
    (y := layer(x)).backward(upstream)

    w, gain = plain.weight.detach().numpy().reshape(4, 27), layer.gain.detach().numpy()[:, None]
    size = np.sqrt(27 * w.var(1, keepdims=True) + EPS)
    unit = (w - w.mean(1, keepdims=True)) / size
    used = torch.tensor(1.713 * gain * unit).view(4, 3, 3, 3).requires_grad_()
    (expected := conv2d(x, used, plain.bias.detach(), padding=1)).backward(upstream)
    g = used.grad.numpy().reshape(4, 27)
    along = (g * unit).sum(1, keepdims=True)
    close(y.detach(), expected.detach())
    close(layer.gain.grad, 1.713 * along[:, 0])
    by_w = 1.713 * gain / size * (g - g.mean(1, keepdims=True) - unit * along)
    close(layer.weight.grad.reshape(4, 27), by_w)
    assert pytest.approx(np.sqrt(2 / (1 - 1 / np.pi)), abs=5e-4) == study.networks.RELU_GAIN


def vgg(norm=None, **options):
    torch.manual_seed(0)
    batch = drawn(8, 3, 32, 32).float(), torch.arange(8)
    return study.networks.vgg((3, 32, 32), 10, norm, batch, 11, 2, **options), batch


def test_the_standardised_init_starts_as_the_same_function_as_bn():
    net, (inputs, _) = vgg(convolutions="standardised_init")
    with_bn, _ = vgg(lambda channels, _: nn.BatchNorm2d(channels))
    torch.testing.assert_close(net(inputs), with_bn(inputs), rtol=0, atol=2e-4)
    variance, mean = torch.var_mean(net.conv1(inputs), AXES, correction=0)
    torch.testing.assert_close((mean, variance), (0 * mean, 1 + 0 * mean), rtol=0, atol=1e-4)
    assert not torch.allclose(net(inputs), vgg()[0](inputs), atol=0.1)


def test_all_arms_start_from_the_same_weights_and_are_measured_at_every_layer():
    plain, _ = vgg()
    for net, _ in (vgg(study.normalisers.DynamicTanh), vgg(convolutions="standardised_weights")):
        assert list(net.activation_sites()) == list(plain.activation_sites())
        for layer in plain.activation_sites():
            assert net.get_submodule(layer).weight.equal(plain.get_submodule(layer).weight)


@pytest.mark.parametrize("start", [0, 0.3, 1])
def test_the_scalar_multiplies_the_branch_and_not_the_shortcut(start):
    net = study.networks.resnet((3, 8, 8), 10, None, 8, 2, 1, branch_scale=start).double()
    block, x, upstream = net.block1, drawn(2, 2, 8, 8), drawn(2, 2, 8, 8, seed=1)
    (y := block(x)).backward(upstream)
    branch, start = block.conv2(block.conv1(x).relu()).detach(), float(np.float32(start))
    close(y.detach(), (x + start * branch).relu())
    close(block.norm2.weight.grad, (upstream * branch * (x + start * branch > 0)).sum())
    assert [n for n, _ in net.named_parameters() if "norm" in n] == [
        f"block{number}.norm2.weight" for number in (1, 2, 3)
    ]
    assert net.activation_sites()["block3.conv2"] == "block3.norm2"


def test_projected_sgd_takes_sgds_step_and_goes_back_to_each_filters_first_norm():
    net, (inputs, targets) = vgg(models.batch_norm)
    first = copy.deepcopy(net.double())
    optimizer = study.projected_sgd.ProjectedSGD(net.parameters(), lr=0.5)
    for _ in range(2):
        optimizer.zero_grad()
        cross_entropy(net(inputs.double()), targets).backward()
        stepped = {n: (p - 0.5 * p.grad).detach().numpy() for n, p in net.named_parameters()}
        optimizer.step()
        for name, expected in stepped.items():
            if name.startswith("conv"):
                pair = first.get_parameter(name).detach().numpy(), expected
                old, new = (np.sqrt((w**2).sum((1, 2, 3), keepdims=True)) for w in pair)
                expected = expected * old / new
            close(net.get_parameter(name).detach(), expected)


def test_a_stand_in_is_refused_beside_bn_as_is_a_typing_error():
    with pytest.raises(ValueError, match="use norm=none"):
        vgg(models.batch_norm, convolutions="standardised_init")
    with pytest.raises(ValueError, match="use norm=none"):
        study.networks.resnet((3, 8, 8), 10, models.batch_norm, 8, 2, 1, branch_scale=0)
    with pytest.raises(ValueError, match="not 'standardized'"):
        vgg(convolutions="standardized")
