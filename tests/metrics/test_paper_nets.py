"""The five metrics on the built-in models, against the naive oracle."""

from functools import partial

import numpy as np
import pytest
import torch

from landscape.metrics import CovariateShift
from landscape.models import Noise, batch_norm, deep_linear, lp_norm, vgg
from tests.probing.loops import (
    Loop,
    assert_identical,
    assert_promises,
    examples,
    five_metrics,
    made,
)

NORMS = {
    "none": None,
    "batch": batch_norm,
    **{f"l{p}": partial(lp_norm, p=p) for p in ("1", "2", "inf")},
}
VGG_ARMS = {
    "plain": ("conv", {}),
    "bn": ("norm", {"norm": batch_norm}),
    "noisy_bn": ("noise", {"norm": batch_norm, "noise": Noise}),
}


def vgg_loop(arm, dtype=torch.float64, steps=3):
    model = vgg((1, 28, 28), 3, width=2, **VGG_ARMS[arm][1]).to(dtype)
    return Loop(model, [[examples(6, 1, 28, 28, dtype=dtype)] for _ in range(steps)])


def dln_loop(norm):
    def squared_error(model, batch):
        return (model(batch[0]) - batch[1]).square().sum()

    model, x = deep_linear(depth=6, norm=NORMS[norm]).double(), torch.randn(50, 10).double()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5)
    return Loop(model, [[(x, x @ torch.randn(10, 10).double())]] * 3, squared_error, optimizer)


@pytest.mark.parametrize("arm", VGG_ARMS)
def test_vgg(arm, tmp_path):
    sites = [f"{VGG_ARMS[arm][0]}{number}" for number in range(1, 9)] + ["head"]
    run = assert_promises(partial(vgg_loop, arm), tmp_path / "run.h5", sites=sites)
    assert (run["shift"]["difference"][:, 0] == 0).all()
    assert (run["shift"]["difference"][:, 1:] > 0).all()


@pytest.mark.parametrize("norm", NORMS)
def test_deep_linear_network(norm, tmp_path):
    site = "linear" if norm == "none" else "norm"
    sites = [f"{site}{number}" for number in range(1, 6)] + ["linear6"]
    assert_promises(partial(dln_loop, norm), tmp_path / "run.h5", sites=sites)


def test_float32_training_with_noise_is_untouched_and_is_what_was_measured(tmp_path):
    make = partial(vgg_loop, "noisy_bn", torch.float32, steps=5)
    tracked = made(make)
    run = tracked.track(five_metrics(), tmp_path / "run.h5", every=2)
    assert_identical(tracked.states, made(make).train())
    grads = [state["grads"]["head.weight"] for state in tracked.states[::2]]
    probed = made(make).track({"g": lambda p: p.grad["head.weight"]}, tmp_path / "g.h5", every=2)
    assert np.array_equal(probed["g"]["value"], torch.stack(grads))
    assert list(run["beta"]["step"]) == [0, 2, 4]


@pytest.mark.parametrize(
    "make",
    [partial(vgg_loop, arm) for arm in VGG_ARMS] + [partial(dln_loop, norm) for norm in NORMS],
)
def test_covariate_shift_shares_the_updated_layers(make, tmp_path, monkeypatch):
    loop, uses = made(make), []
    loop.steps = loop.steps[:1]
    first = next(module for module in loop.model.modules() if hasattr(module, "weight"))
    forward = type(first).forward
    monkeypatch.setattr(
        type(first), "forward", lambda self, x: uses.append(self is first) or forward(self, x)
    )
    loop.track({"shift": CovariateShift()}, tmp_path / "run.h5")
    assert sum(uses) == 4  # the step itself, the pass at w, its check, and the updated weights
