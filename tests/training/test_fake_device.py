"""The trainer and every metric on a fake accelerator."""

import numpy as np
import pytest
import torch

from landscape import Tracker, open_run
from landscape.data import Batches, text
from landscape.experiment import build
from landscape.experiment.checks import checked
from landscape.experiment.compose import compose_jobs, group_options
from landscape.metrics import BetaSmoothness, LossSurface
from landscape.models import Transformer
from landscape.results.folder import RunFolder
from landscape.training.attempt import attempt
from tests.training import bench
from tests.training.fake_device import DEVICE, fake_device

MODELS = {
    "vgg11": "model.width=2 model.dropout=0.1 noise=paper train.augment=true",
    "vgg16": "model.width=2 norm=ghost norm.size=2 optimizer.momentum=0.9",
    "resnet20": "model.width=2 model.depth=8 norm=group optimizer=adamw",
    "resnet56": "model.width=2 model.depth=8 norm=l1",
    "mlp": "model.width=4 norm=linf schedule=cosine",
    "dln": "model.depth=2 data=regression norm=layer optimizer.lr=1e-4",
    "transformer": "model.depth=1 model.width=8 norm=batch noise=paper data.length=16",
}
BRIEF = {
    "adaptive_sharpness": {"iterations": 2, "samples": 2},
    "hessian_diagonal": {"samples": 2},
    "hessian_trace": {"samples": 2},
    "spectral_density": {"nodes": 3, "samples": 1},
    "data_sharpness": {"max_products": 1},
    "eigen_surface": {"points": 2, "max_products": 3},
    "eigenvectors": {"max_products": 3},
    "expected_batch_sharpness": {"samples": 2},
    "gauss_newton_sharpness": {"max_products": 3},
    "noise_scale": {"samples": 3},
    "stability": {"max_products": 3},
}


@pytest.fixture
def configured(tmp_path, monkeypatch):
    """From overrides to the config and the data's fingerprint. `device=cuda` is the fake one."""
    monkeypatch.chdir(bench.furnish(tmp_path))
    devices = {"cpu": torch.device("cpu"), "cuda": DEVICE}
    monkeypatch.setattr(build, "choose_device", devices.get)

    def configure(line):
        data = [] if "data." in line or "data=" in line else ["data.path=toy.npz"]
        (job,) = compose_jobs(["train.batch_size=4", "device=cuda", *data, *line.split()], None)
        config = checked(job.config)
        return config, build.load_data(config["data"]).fingerprint

    return configure


def test_the_device_has_the_rules_of_a_gpu():
    with fake_device() as waits:
        there = torch.arange(3.0).to(DEVICE, non_blocking=True) * torch.tensor(2.0)
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(3)
        assert not waits
        assert (float(there.sum()), there.tolist(), len(there[there > 0])) == (6, [0, 2, 4], 2)
        assert len(waits) == 3


@pytest.mark.parametrize("model", sorted(set(group_options()["model"]) - {"custom"}))
def test_an_unmeasured_step_waits_for_nothing(configured, model, monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 0)  # or rows would be written by the clock
    config = configured(f"model={model} {MODELS[model]}")
    with fake_device() as waits:
        learner = build.build_learner(*config)
        subject = (learner.model, learner.optimizer, learner.loss)
        with Tracker(*subject, {"beta": BetaSmoothness()}, every=100, resume_at=1) as tracker:
            waits.clear()
            for step in (1, learner.batches.steps_per_epoch):  # the second begins an epoch
                with tracker.step(batch := learner.batches[step]):
                    tracker.log("train", **learner.update(step, batch))
            assert waits == []
    assert np.isfinite(open_run("run.h5")["train"]["loss"]).all()


def trained(config, fingerprint, place, stop_at=None):
    (folder := RunFolder(place)).path.mkdir(exist_ok=True)
    looks = iter(range(-1, 99))

    def setup():
        built = build.build_setup(config, fingerprint)
        built.metrics["surface"] = LossSurface(points=2)
        for name in BRIEF.keys() & built.metrics.keys():
            vars(built.metrics[name].metric).update(BRIEF[name])
        return built

    assert attempt(folder, setup, {}, {}, lambda: next(looks) == stop_at) is None
    return open_run(folder.result)


@pytest.mark.filterwarnings("ignore:.*copying from a non-meta")  # the fake device does copy
@pytest.mark.filterwarnings("ignore:.*did not reach tol")
@pytest.mark.parametrize(
    ("line", "metrics"),
    [
        ("model=mlp model.depth=2 model.width=3", group_options()["metrics"]),
        (
            "model=transformer model.depth=1 model.width=8 norm=batch data.path=lines.txt",
            ["beta_smoothness", "covariate_shift", "activations"],
        ),
    ],
    ids=["every metric", "text"],
)
def test_a_resumed_run_has_the_numbers_of_the_cpu(configured, tmp_path, line, metrics):
    (tmp_path / "lines.txt").write_text("".join(f"line {n**3}\n" for n in range(20)))
    line += f" metrics=[{','.join(metrics)}] dtype=float64 train.steps=2"
    config, fingerprint = configured(line)
    cpu = trained(config | {"device": "cpu"}, fingerprint, tmp_path / "cpu")
    with fake_device():
        assert trained(config, fingerprint, tmp_path / "there", stop_at=1).status == "interrupted"
        there = trained(config, fingerprint, tmp_path / "there")
    assert (there.provenance["device"], set(there)) == (DEVICE.type, set(cpu))
    for group, table in cpu.items():
        for field, values in table.fields.items():
            np.testing.assert_allclose(
                there[group][field], values, 1e-6, 1e-9, err_msg=group + field
            )


def test_a_batch_that_was_edited_is_counted_afresh():
    lines, _ = Batches(text(length=16), 4, seed=0)[0]
    model = Transformer(255, depth=1, width=8)
    assert torch.equal(model(lines), model(lines.clone()))
    lines[:, 2:] = 255
    assert torch.equal(model(lines), model(lines.clone()))
