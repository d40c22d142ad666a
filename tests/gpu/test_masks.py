"""On a GPU, dropout's masks depend on types and kernels. The oracle is the loop's own gradient.

The CPU cases have stand-in kernels whose masks depend on the type likewise.
"""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

from landscape import Tracker, open_run
from landscape.metrics import CovariateShift, Sharpness
from landscape.probing.numerics import masks
from landscape.results.run import read_run

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
pytestmark = [
    pytest.mark.filterwarnings("error::landscape.MismatchWarning"),
    pytest.mark.filterwarnings("ignore:.*did not reach tol"),
]
RATE = 0.4


def kept_by_type(like):
    draws = torch.rand(like.numel()).roll(like.element_size())
    return draws.view(like.shape) > RATE


def dropout_by_type(input, rate, training):
    return input * kept_by_type(input) / (1 - rate) if training and rate else input


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch):
    if request.param == "cpu":
        monkeypatch.setattr(masks, "depends_on_kernel", lambda tensor: True)
        monkeypatch.setattr(torch._VF, "dropout", dropout_by_type, raising=False)
    return request.param


class Attending(nn.Module):
    """More keys than channels, and fewer heads of keys than of queries."""

    def __init__(self, causal=False, padded=False, grouped=False):
        super().__init__()
        self.mix, self.causal, self.padded, self.grouped = (
            nn.Linear(32, 96),
            causal,
            padded,
            grouped,
        )

    def forward(self, x):
        query, key, value = self.mix(x).unflatten(-1, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        if self.grouped:
            key, value = key[:, :1], value[:, :1]
        real = (torch.arange(40, device=x.device) < 35).expand(40, 40) if self.padded else None
        heads = functional.scaled_dot_product_attention(
            query, key, value, real, RATE, self.causal, enable_gqa=self.grouped
        )
        return heads.transpose(1, 2).flatten(2)


class Weighing(nn.MultiheadAttention):
    def forward(self, x):
        return super().forward(x, x, x, need_weights=True)[0]


class Recomputed(nn.Sequential):
    def forward(self, x):
        return checkpoint(super().forward, x, use_reentrant=False)


def encoder():
    return nn.TransformerEncoderLayer(32, 2, 16, RATE, "gelu", batch_first=True)


BODIES = {
    "dropout": lambda: nn.Sequential(nn.Dropout(RATE), nn.LayerNorm(32), nn.Dropout(RATE)),
    "in place": lambda: nn.Sequential(nn.Dropout(RATE, inplace=True), nn.Dropout1d(RATE)),
    "attention": Attending,
    "causal": lambda: Attending(causal=True),
    "padded": lambda: Attending(padded=True),
    "grouped": lambda: Attending(grouped=True),
    "with weights": lambda: Weighing(32, 2, RATE, batch_first=True),
    "encoder": encoder,
    "checkpointed": lambda: Recomputed(encoder(), Attending()),
}


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors]).double().cpu()


def gaps_from_the_loop(body, device, precision, path):
    """At each step, how far the probe's gradient is from the loop's, relative to its size."""
    torch.manual_seed(0)
    dtype = torch.bfloat16 if precision == "bfloat16 weights" else torch.float32
    narrow = torch.float16 if precision == "float16 around" else torch.bfloat16
    layers = [nn.Linear(32, 32), BODIES[body](), nn.Tanh(), nn.Flatten(), nn.Linear(40 * 32, 3)]
    model = nn.Sequential(*layers).to(device, dtype)
    batch = torch.randn(4, 40, 32).to(device, dtype), torch.randint(3, (4,)).to(device)

    def loss_fn(model, batch):
        with torch.autocast(device, narrow, enabled="within" in precision or "around" in precision):
            return functional.cross_entropy(model(batch[0]), batch[1])

    def plain_loss_fn(model, batch):
        return functional.cross_entropy(model(batch[0]), batch[1])

    def gradients(probe):
        precise = (
            probe.objective.with_numerics(least=torch.float64).evaluate({}, list(probe.params)).grad
        )
        return {"grad": flat(probe.grad.values()), "precise": flat(precise.values())}

    # The sharpness raises an error unless its pass has the loss of the others.
    metrics = {"seen": gradients, "sharpness": Sharpness(max_products=1), "shift": CovariateShift()}
    optimizer, trained = torch.optim.SGD(model.parameters(), lr=0.001), []
    given = plain_loss_fn if "around" in precision else loss_fn
    with Tracker(model, optimizer, given, metrics, 1, path, quiet=True) as tracker:
        for _ in range(4):  # the last is not due for a check
            with tracker.step(batch):
                optimizer.zero_grad()
                loss_fn(model, batch).backward()
                optimizer.step()
            trained.append(flat(weight.grad for weight in model.parameters()).numpy())
    seen = read_run(path)["seen"]
    np.testing.assert_allclose(seen["grad"], seen["precise"], atol=1e-4)
    return np.linalg.norm(seen["grad"] - trained, axis=1) / np.linalg.norm(trained, axis=1)


def limit_for(precision):
    """Other masks give a gap of 0.3 or more."""
    return 1e-4 if precision == "float32" else 0.04


@pytest.mark.parametrize(
    "precision", ["float32", "bfloat16 around", "bfloat16 within", "bfloat16 weights"]
)
@pytest.mark.parametrize("body", BODIES)
def test_probes_have_the_masks_of_the_step(body, precision, device, tmp_path):
    gaps = gaps_from_the_loop(body, device, precision, tmp_path / "run.h5")
    assert gaps.max() < limit_for(precision)


@needs_gpu
@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
@pytest.mark.parametrize("body", ["attention", "causal"])
def test_the_mask_of_each_fused_kernel_is_read(body, backend, tmp_path):
    with sdpa_kernel([getattr(SDPBackend, backend), SDPBackend.MATH], set_priority=True):
        gaps = gaps_from_the_loop(body, "cuda", "float16 around", tmp_path / "run.h5")
    assert gaps.max() < limit_for("float16")


@pytest.mark.filterwarnings("ignore:a measured step made no update")
def test_a_step_that_overflowed_has_the_masks_of_float16(device, tmp_path):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(32, 32), nn.Dropout(RATE)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scaler, inputs = torch.amp.GradScaler(device, 2.0**40), torch.randn(2, 32).to(device)

    def loss_fn(model, inputs):
        # No terms cancel, so float16's rounding stays small beside the sum.
        return (model(inputs).float() ** 2 * torch.arange(32, device=device) ** 3).sum()

    metrics, path = {"seen": lambda probe: {"loss": probe.loss}}, tmp_path / "run.h5"
    with Tracker(model, optimizer, loss_fn, metrics, 1, path) as tracker, tracker.step(inputs):
        with torch.autocast(device, torch.float16):
            loss = loss_fn(model, inputs)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
    assert not model[0].weight.grad.isfinite().all()
    np.testing.assert_allclose(open_run(path)["seen"]["loss"], loss.item(), rtol=0.01)
