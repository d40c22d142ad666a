from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from landscape.errors import InputError
from landscape.metrics import ActivationStats
from landscape.models import (
    Noise,
    Transformer,
    batch_norm,
    ghost_norm,
    group_norm,
    instance_norm,
    layer_norm,
    lp_norm,
)
from tests.models.lines import LENGTHS, PADDING, fill_in, padded_lines, tiny_transformer
from tests.probing.loops import Loop, assert_promises, made

LAYERS = ("qkv", "project", "expand", "contract")


def attention(block, x, visible):
    """For one line, with each rotation as a product of complex numbers."""
    turn = torch.exp(
        1j * torch.outer(torch.arange(len(x)).double(), torch.tensor([10.0, 1]).double() / 10)
    )
    heads = []
    for q, k, v in block.qkv(x).view(len(x), 3, 2, 4).permute(2, 1, 0, 3):
        q, k = (torch.complex(part[:, :2], part[:, 2:]) * turn for part in (q, k))
        heads.append(((q @ k[:visible].conj().T).real / 2).softmax(1) @ v[:visible])
    return block.project(torch.cat(heads, 1))


def by_definition(model, inputs, norm, placement, padding):
    """Line by line, with the textbook's x + f(norm(x)) and norm(x + f(x))."""
    sizes = LENGTHS if padding == "excluded" else [max(LENGTHS)] * len(LENGTHS)

    def attend(block, x):
        pairs = zip(x.split(sizes), LENGTHS, strict=True)
        return torch.cat([attention(block, line, length) for line, length in pairs])

    def feed_forward(block, x):
        return block.contract(F.gelu(block.expand(x)))

    x = model.embedding(torch.cat([line[:n] for line, n in zip(inputs, sizes, strict=True)]))
    x = norm(x) if placement == "post" else x
    for block in (model.block1, model.block2):
        for f in (attend, feed_forward):
            x = norm(x + f(block, x)) if placement == "post" else x + f(block, norm(x))
    scores = model.head(x if placement == "post" else norm(x)).split(sizes)
    return torch.cat([line[:length] for line, length in zip(scores, LENGTHS, strict=True)])


@pytest.mark.parametrize("padding", ["excluded", "included"])
@pytest.mark.parametrize("placement", ["pre", "post"])
@pytest.mark.parametrize(("norm", "axis"), [(None, None), (layer_norm, 1), (batch_norm, 0)])
def test_against_the_definition(norm, axis, placement, padding):
    def normalise(x):
        if norm is None:
            return x
        variance, mean = torch.var_mean(x, axis, correction=0, keepdim=True)
        return (x - mean) / (variance + 1e-5).sqrt()

    options = {"placement": placement, "padding": padding}
    model = made(partial(tiny_transformer, depth=2, norm=norm, **options))
    inputs, _ = padded_lines()
    outputs = model(inputs)
    expected = by_definition(model, inputs, normalise, **options)
    torch.testing.assert_close(outputs[inputs != PADDING], expected, rtol=1e-10, atol=1e-10)
    assert not outputs[inputs == PADDING].any()


@pytest.mark.parametrize("padding", ["excluded", "included"])
@pytest.mark.parametrize("norm", [layer_norm, group_norm, batch_norm, partial(lp_norm, p=1)])
def test_more_padding_matters_only_where_it_enters_batch_statistics(norm, padding):
    model = made(partial(tiny_transformer, norm=norm, padding=padding))
    inputs, _ = padded_lines()
    same = torch.allclose(model(F.pad(inputs, (0, 3), value=PADDING))[:, :-3], model(inputs))
    assert same == (padding == "excluded" or norm in (layer_norm, group_norm))
    model.eval()
    torch.testing.assert_close(model(inputs[1:2, :2]), model(inputs)[1:2, :2])


def test_activation_statistics_never_count_padding(tmp_path):
    def statistics(padding):
        model = made(partial(tiny_transformer, norm=layer_norm, noise=Noise, padding=padding))
        loop = Loop(model, [[padded_lines()]], fill_in)
        return loop.track({"a": ActivationStats()}, tmp_path / f"{padding}.h5")["a"]

    included, excluded = statistics("included"), statistics("excluded")
    assert included["histogram"][0].sum(1).tolist() == [
        sum(LENGTHS) * channels for channels in (8, 24, 8, 32, 8, 5)
    ]
    np.testing.assert_allclose(included["percentiles"], excluded["percentiles"], rtol=1e-9)


def test_arms_share_their_weights():
    arms = [{}, {"norm": layer_norm, "placement": "post"}, {"norm": batch_norm, "noise": Noise}]
    nets = [made(partial(tiny_transformer, **arm)) for arm in arms]
    weights = [torch.cat([p.flatten() for p in net.parameters() if p.ndim > 1]) for net in nets]
    assert all(torch.equal(weights[0], other) for other in weights[1:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"padding_token": None}, "data=text"),
        ({"width": 12}, "multiple of 2 × model.heads = 8"),
        ({"placement": "before"}, "pre or post"),
        ({"padding": True}, "excluded or included"),
        ({"norm": instance_norm}, "image's positions"),
        ({"norm": ghost_norm}, "groups examples"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        Transformer(**{"padding_token": PADDING} | options)


@pytest.mark.parametrize(
    "arm",
    [
        {"norm": layer_norm, "placement": "post"},
        {"norm": batch_norm, "noise": Noise, "padding": "included"},
    ],
)
def test_the_five_metrics_against_the_naive_oracle(arm, tmp_path):
    def make():
        model, steps = tiny_transformer(**arm), [[padded_lines()], [padded_lines((1, 4, 2))]]
        return Loop(model, steps, fill_in, torch.optim.Adam(model.parameters(), 0.01))

    sites = ["after_embedding.real", *(f"block1.after_{name}.real" for name in LAYERS), "head"]
    assert_promises(make, tmp_path / "run.h5", sites=sites, direction="update")
