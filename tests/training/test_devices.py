"""The main job on each device. The CPU cases keep these tests honest where there is no GPU."""

import numpy as np
import pytest
import torch

from landscape import Tracker, open_run
from landscape.cli.main import main
from landscape.data import Batches, fashion_sample
from landscape.metrics import ActivationStats, BetaSmoothness, CovariateShift, Sharpness
from landscape.models import Noise, batch_norm, vgg
from landscape.training import checkpoint
from landscape.training.device import prepare_device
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
    assert (run.status, run.provenance["device"]) == ("finished", device)
    np.testing.assert_allclose(run["loss_landscape"]["base_loss"], run["train"]["loss"][0], 1e-2)
