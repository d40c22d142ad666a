"""Probes leave other threads, and torch's switches, alone."""

import subprocess
import sys
import threading

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from landscape.errors import InputError
from landscape.probing.numerics.conditions import recurrent_on_gpu
from landscape.probing.replay.tracked_model import TrackedModel
from tests.probing.cases import Case, classify, log_of_calls


def seen_by_a_new_thread():
    seen, x = {}, torch.ones(2, 2, requires_grad=True)

    def backend(graph, inputs):
        return lambda x: (graph(x)[0] + 1,)

    compiled = torch.compile(lambda x: x.sin(), backend=backend)

    def look():
        with torch.autocast("cpu"):
            seen["autocast"] = (x @ x).dtype
        seen["compiled"] = bool(compiled(torch.zeros(())) == 1)
        seen["checkpoint"] = type(checkpoint(torch.sin, x, use_reentrant=True).grad_fn)
        seen["fused attention"] = torch.backends.cuda.flash_sdp_enabled()

    thread = threading.Thread(target=look)
    thread.start()
    thread.join()
    return seen


def test_other_threads_notice_nothing(tmp_path):
    case, seen = Case(tmp_path), log_of_calls()
    case.metrics = {"product": lambda probe: probe.hvp(probe.grad)["0.bias"]}

    def loss_fn(model, batch):
        seen.append(seen_by_a_new_thread())
        return classify(model, batch)

    case.loss_fn, outside = loss_fn, seen_by_a_new_thread()
    assert outside["autocast"] == torch.bfloat16 and outside["compiled"]
    torch.compiler.reset()
    case.track()
    assert len(seen) > 3 and all(each == outside for each in seen)


def test_a_loss_that_sets_cudnns_flags(tmp_path):
    def loss_fn(model, batch):
        with torch.backends.cudnn.flags(enabled=False):
            return classify(model, batch)

    case = Case(tmp_path)
    expected, case.loss_fn = case.loss().item(), loss_fn
    assert case.track()["loss"]["base_loss"][0] == expected


SWITCHES = """
import os, sys, torch
from landscape.probing.numerics.switches import full_precision_cudnn, full_precision_products

b = torch.backends
OWNERS = [b, b.cuda.matmul, b.cudnn, b.cudnn.conv, b.cudnn.rnn]
OWNERS += [b.mkldnn, b.mkldnn.matmul, b.mkldnn.conv]
OLD = [torch.get_float32_matmul_precision]
OLD += [lambda: b.cuda.matmul.allow_tf32, lambda: b.cudnn.allow_tf32]

def read(getter):
    try:
        return getter()
    except RuntimeError:
        return "contradicted"

def now():
    return [owner.fp32_precision for owner in OWNERS] + [read(getter) for getter in OLD]

def with_inheritance():
    before, parent = now(), b.fp32_precision
    b.fp32_precision = "ieee"
    inherited = now()
    b.fp32_precision = parent
    return before, inherited

for setting in sys.argv[1:]:
    if not os.fork():
        exec(setting)
        before = with_inheritance()
        with full_precision_products:
            assert now()[-3:-1] == ["highest", False], (setting, now())
            assert {b.cuda.matmul.fp32_precision, b.mkldnn.conv.fp32_precision} <= {"ieee", "none"}
        assert with_inheritance() == before, (setting, before, with_inheritance())
        with full_precision_cudnn:
            assert now()[-1] is False and b.cudnn.conv.fp32_precision == "ieee", (setting, now())
        assert now() == before[0], (setting, before[0], now())
        os._exit(0)
    assert os.wait()[1] == 0
"""


@pytest.mark.skipif(not hasattr(torch.backends.cudnn, "conv"), reason="needs torch 2.9")
def test_old_and_new_switches_agree_inside_and_are_as_they_were_after():
    settings = [
        "pass",
        "torch.set_float32_matmul_precision('high')",
        "torch.set_float32_matmul_precision('medium')",
        "b.cuda.matmul.allow_tf32 = True",
        "b.cudnn.allow_tf32 = False",
        "b.fp32_precision = 'tf32'",
        "b.cuda.matmul.fp32_precision = 'tf32'",
        "b.cudnn.conv.fp32_precision = 'ieee'",
        "b.mkldnn.conv.fp32_precision = 'bf16'",
    ]
    done = subprocess.run(
        [sys.executable, "-c", SWITCHES, *settings], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_devices_whose_generators_are_not_saved_are_refused(monkeypatch):
    monkeypatch.setattr("landscape.probing.numerics.conditions._UNSUPPORTED_DEVICES", ("meta",))
    model = nn.Linear(2, 2, device="meta")
    with pytest.raises(InputError, match="meta devices are not supported"):
        TrackedModel.of(model, torch.optim.SGD(model.parameters()), classify)


@pytest.mark.parametrize(("dropout", "cudnn", "refused"), [(0.2, 1, 1), (0, 1, 0), (0.2, 0, 0)])
def test_cudnns_recurrent_dropout_is_refused(dropout, cudnn, refused, monkeypatch):
    monkeypatch.setattr("landscape.probing.numerics.conditions._is_on_gpu", lambda module: True)
    model = nn.LSTM(2, 2, 2, dropout=dropout)
    optimizer = torch.optim.SGD(model.parameters())
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.backends.cudnn, "enabled", bool(cudnn))
    if refused:
        with pytest.raises(InputError, match="enabled = False"):
            TrackedModel.of(model, optimizer, classify)
    else:
        assert bool(recurrent_on_gpu(TrackedModel.of(model, optimizer, classify).model)) == bool(
            cudnn
        )
