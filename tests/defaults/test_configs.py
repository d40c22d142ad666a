"""What a config says is what was trained, or else it is refused with what to type."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from landscape import experiment
from landscape.data import images
from landscape.errors import InputError
from tests.defaults.loops import save

GLOBAL = "# @package _global_\n"
QUICK = ("model=mlp", "model.width=4", "metrics=[]", "train.steps=2")


def config_with(text, *overrides):
    save("conf/arm/mine.yaml", GLOBAL + text)
    return experiment.plan("arm=mine", *overrides, config_dir="conf").runs[0].config


def test_a_dotted_key_in_a_file_sets_what_it_names():
    text = "optimizer.lr: 0.5\noptimizer: {momentum: 0.9}\nsize.steps: 7\n"
    text += "metrics: {activations.bins: 3}"
    config = config_with(text)
    assert (config["optimizer"]["lr"], config["optimizer"]["momentum"]) == (0.5, 0.9)
    assert (config["metrics"]["activations"]["bins"], config["train"]["steps"]) == (3, 7)
    assert config_with(text, "optimizer.lr=0.2")["optimizer"]["lr"] == 0.2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("optimizer.lr: 0.5\noptimizer: {lr: 0.2}", "sets optimizer.lr twice"),
        ("train.step: 5", "did you mean 'train.steps'"),
        ("size: {stepz: 5}", "no config reads size.stepz"),
        ("noise: {shift: 1}", "noise.shift would do nothing"),
        ("extra: {}", "unknown key 'extra'"),
        ("hydra: {run: {dir: out}}", "use runs_dir="),
        ("hydra.job.chdir: true", "hydra.job.chdir would be ignored"),
    ],
)
def test_a_file_s_key_that_would_do_nothing_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        config_with(text)


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("hydra.sweeper._target_=other.Sweeper", "list the values"),
        ("hydra.sweeper.max_batch_size=2", "list the values"),
        ("+hydra.job.env_set.FOO=7", "export the variable"),
        ("+hydra.callbacks.mine._target_=absent.Callback", "experiment.run"),
        ("hydra.sweep.dir=elsewhere", "runs_dir="),
        ("--config-name other", "experiment=NAME"),
        ("--cfg hydra", "--cfg job"),
        ("size.width=3", "no run of this command reads size.width"),
        ("measure.direction=sideways", "auto, gradient or update"),
        ("metrics=[eigen_surface] ++metrics.eigen_surface.points=100000", "limit is 1,000,000"),
        ("metrics=[spectral_density] metrics.spectral_density.nodes=1000000", "limit is 1,000,000"),
    ],
)
def test_what_would_be_ignored_or_is_too_large_exits_with_2(cli, words, advice):
    status, output = cli("run", *QUICK, *words.split(), "--dry-run")
    assert status == 2 and advice in output


def test_what_hydra_s_users_type_works(cli, monkeypatch):
    status, output = cli("run", "runs_dir=${hydra:runtime.cwd}/mine", "--cfg", "job", "--resolve")
    assert status == 0 and f"runs_dir: {Path.cwd()}/mine" in output
    save("sbatch", "#!/bin/sh\nexit 1\n")
    Path("sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    for theirs, ours in (("submitit_slurm", "slurm"), ("joblib", "local")):
        typed = (f"hydra/launcher={theirs}", f"launcher={ours}")
        one, other = (experiment.plan(*QUICK, "hydra.mode=MULTIRUN", w).launcher for w in typed)
        assert one == other


@pytest.mark.slow
def test_a_job_catches_the_signal_that_submitit_has_slurm_send():
    check = """
import os, signal, submitit
from landscape.experiment.slurm import outside_any_allocation
from landscape.training.signals import STOP_SIGNALS
with outside_any_allocation():
    assert os.environ["SUBMITIT_PREEMPT_SIGNAL"] == submitit.JobEnvironment.USR_SIG == "USR1"
assert signal.SIGUSR1 in STOP_SIGNALS
"""
    environment = os.environ | {"SUBMITIT_PREEMPT_SIGNAL": "USR1"}
    assert subprocess.run([sys.executable, "-c", check], env=environment).returncode == 0


def test_a_warm_up_below_1_is_a_share_of_the_run():
    (run,) = experiment.run(*QUICK, "train.steps=8", "schedule.warmup=0.5")
    np.testing.assert_allclose(run["train"]["lr"], [0.025, 0.05, 0.075, 0.1, 0.1, 0.1, 0.1, 0.1])
    assert run.provenance["revisions"] == ["warm-up as a share"]


def save_arrays(*splits):
    pixels = np.random.default_rng(0).integers(255, size=(len(splits), 80, 8, 8), dtype=np.uint8)
    arrays = {f"x_{split}": x for split, x in zip(splits, pixels, strict=True)}
    np.savez("mine.npz", **arrays, **{f"y_{split}": np.arange(80) % 4 for split in splits})


def test_one_path_does_not_replace_the_data_of_another_experiment(cli):
    save_arrays("train")
    for name, data in (("baseline", "fashion_sample"), ("own", "images")):
        save(f"conf/experiment/{name}.yaml", f"{GLOBAL}defaults: [override /data: {data}]")
    command = ("run", "-cd", "conf", *QUICK, "data.path=mine.npz", "--dry-run")
    status, output = cli(*command, "experiment=baseline,own")
    assert status == 2 and "its own command" in output
    assert cli(*command, "experiment=own", "seed=0,1")[0] == 0


def test_a_validation_split_beside_a_test_split_is_scored():
    save_arrays("train", "test")
    fingerprint = images("mine.npz").fingerprint
    with np.load("mine.npz") as arrays:
        np.savez("all.npz", **arrays, x_val=arrays["x_train"], y_val=arrays["y_train"])
        np.savez("two.npz", **{**arrays, "x_test": arrays["x_train"]})
    run, oracle = (experiment.run(*QUICK, f"data.path={name}.npz")[0] for name in ("all", "two"))
    assert run.provenance["data"]["fingerprint"] == fingerprint
    assert run["validation"]["loss"].tolist() == oracle["test"]["loss"].tolist()


def save_pictures(*names):
    for shade, name in enumerate(names):
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), shade).save(Path("data", name))
    return images("data")


@pytest.mark.parametrize("top", ["train/", ""])
def test_images_below_a_class_folder_belong_to_that_class(top):
    save(f"data/{top}a/boxes.txt", "0 0 7 7")
    data = save_pictures(*(top + name for name in ("a/images/0.png", "a/more/0.png", "b/1.png")))
    assert data.train.targets.tolist() == [0, 0, 1]


@pytest.mark.parametrize("unlabelled", ["test/0.png", "test/images/0.png"])
def test_an_unlabelled_test_folder_gives_way_to_a_labelled_val(unlabelled):
    data = save_pictures("train/a/0.png", "train/b/0.png", "val/b/0.png", unlabelled)
    assert data.test.targets.tolist() == [1] and data.test.inputs.unique().tolist() == [2]
