"""The main job on each device. The CPU cases keep these tests honest where there is no GPU."""

import numpy as np
import pytest
import torch

from landscape import Tracker, open_run
from landscape.cli.main import main
from landscape.data import Batches, fashion_sample
from landscape.errors import InputError
from landscape.metrics import ActivationStats, BetaSmoothness, CovariateShift, Sharpness
from landscape.models import Noise, batch_norm, vgg
from landscape.training import checkpoint
from landscape.training.device import choose_device, prepare_device, uses_tf32
from landscape.training.learner import Learner

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
METRICS = {"beta": BetaSmoothness(), "shift": CovariateShift(), "activations": ActivationStats()}


def learner_on(device, dtype=torch.float32, noise=Noise):
    prepare_device(torch.device(device), deterministic=True)
    torch.manual_seed(0)
    dataset = fashion_sample()
    model = vgg(dataset.input_shape, width=2, norm=batch_norm, noise=noise).to(device, dtype)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    return Learner(
        model, optimizer, lambda _: 1, dataset, Batches(dataset, 8, 0, True, device, dtype)
    )


def train(learner, steps, metrics, path, every=2):
    with Tracker(learner.model, learner.optimizer, learner.loss, metrics, every, path) as tracker:
        for step in steps:
            with tracker.step(batch := learner.batches[step]):
                tracker.log("train", **learner.update(step, batch))
    return open_run(path)


@on_each_device
def test_tracking_and_resuming_change_no_bit(device, tmp_path):
    whole = learner_on(device)
    train(whole, range(4), {}, tmp_path / "whole.h5")
    first = learner_on(device)
    run = train(first, range(2), METRICS, tmp_path / "first.h5")
    checkpoint.save(tmp_path / "state.pt", first, 2)
    second = learner_on(device)
    checkpoint.load(tmp_path / "state.pt", second)
    train(second, range(2, 4), METRICS, tmp_path / "second.h5")
    torch.testing.assert_close(second.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)
    assert run["beta"].attrs["draws"] == "the step's own"


@needs_gpu
def test_a_gpu_gives_the_numbers_of_the_cpu(tmp_path):
    metrics = METRICS | {"sharpness": Sharpness(tol=1e-8)}
    cpu, gpu = (
        train(learner_on(device, torch.float64, None), range(2), metrics, tmp_path / f"{device}.h5")
        for device in ("cpu", "cuda")
    )
    fields = {
        "beta": "ratio",
        "shift": "difference",
        "activations": "mean_change",
        "sharpness": "largest",
    }
    for group, field in fields.items():
        np.testing.assert_allclose(gpu[group][field], cpu[group][field], rtol=1e-6, atol=1e-12)


@needs_gpu
def test_an_unmeasured_step_never_waits_for_the_gpu(tmp_path):
    learner = learner_on("cuda")
    with Tracker(
        learner.model, learner.optimizer, learner.loss, METRICS, 100, tmp_path / "r.h5"
    ) as tracker:
        try:
            for step in range(6):
                torch.cuda.set_sync_debug_mode("error" if step >= 2 else "default")
                with tracker.step(batch := learner.batches[step]):
                    tracker.log("train", **learner.update(step, batch))
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert len(open_run(tmp_path / "r.h5")["train"]["loss"]) == 6


@on_each_device
def test_the_command_trains_there(device, tmp_path):
    sizes = ["model.width=2", "train.batch_size=8", "train.steps=3"]
    assert main(["run", f"device={device}", f"runs_dir={tmp_path}", "noise=paper", *sizes]) == 0
    (result,) = tmp_path.glob("*/*/run.h5")
    run = open_run(result)
    assert (run.status, run.provenance["device"], run.provenance["tf32"]) == (
        "finished",
        device,
        False,
    )
    np.testing.assert_allclose(run["loss_landscape"]["base_loss"], run["train"]["loss"][0], 1e-2)


@pytest.fixture
def switches(monkeypatch):
    """As on a GPU machine; torch's switches are put back afterwards."""
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    yield torch.backends
    prepare_device(torch.device("cuda"), deterministic=False)
    torch.backends.cudnn.benchmark = False


@pytest.mark.parametrize("tf32", [False, True])
def test_training_is_in_full_float32_unless_asked_otherwise(switches, tf32):
    torch.set_float32_matmul_precision("medium")  # as a user's module may, when it is imported
    switches.fp32_precision = "tf32"
    prepare_device(gpu := torch.device("cuda"), deterministic=True, tf32=tf32)
    assert switches.cudnn.allow_tf32 == switches.cuda.matmul.allow_tf32 == uses_tf32(gpu) == tf32
    assert torch.get_float32_matmul_precision() == ("high" if tf32 else "highest")


@pytest.mark.parametrize("deterministic", [False, True])
def test_determinism_reaches_attention(switches, deterministic):
    prepare_device(torch.device("cuda"), deterministic)
    cuda = switches.cuda
    fused = {cuda.flash_sdp_enabled(), cuda.mem_efficient_sdp_enabled(), cuda.cudnn_sdp_enabled()}
    assert (fused, cuda.math_sdp_enabled()) == ({not deterministic}, True)


@pytest.mark.parametrize("dropout", [0, 0.5])
def test_an_rnn_draws_its_dropout_without_cudnn(switches, dropout):
    model = torch.nn.Sequential(torch.nn.LSTM(2, 2, num_layers=2, dropout=dropout))
    prepare_device(torch.device("cuda"), deterministic=True, model=model)
    assert switches.cudnn.enabled == (not dropout)


@pytest.mark.parametrize("name", ["mps", "xpu:0", "cuda:x", "cuda:01", 3])
def test_other_devices_are_refused(name):
    with pytest.raises(InputError, match="not supported"):
        choose_device(name)
