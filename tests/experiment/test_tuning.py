"""`landscape tune` and `landscape run --tuned`, on tiny nets."""

from pathlib import Path

import numpy as np
import pytest

from landscape import experiment, open_run
from landscape.analysis.loading import load_arms
from landscape.analysis.tuned_file import read_tuned
from landscape.errors import InputError
from landscape.experiment.overrides import as_override, value_of
from landscape.plotting import tuning as figure

NET = ("model=mlp", "model.depth=1", "model.width=8", "train.steps=8", "train.batch_size=16")
TINY = (*NET, "data.path=d.npz", "device=cpu")


@pytest.fixture(autouse=True)
def _data(_empty_working_folder):
    """The test labels are the opposite of the truth, so a choice by them would be the worst."""
    labels = np.arange(200) % 2
    pixels = np.random.default_rng(0).integers(150, size=(200, 4, 4)) + 100 * labels[:, None, None]
    x = pixels.astype(np.uint8)
    np.savez("d.npz", x_train=x, y_train=labels, x_test=x, y_test=1 - labels)
    np.savez("other.npz", x_train=x[::-1], y_train=labels)


@pytest.fixture
def _undrawn(monkeypatch):
    monkeypatch.setattr(figure, "save_tuning_figure", lambda *_: None)


def test_each_arm_gets_the_rate_with_its_best_validation_score(cli):
    arms = (*TINY, "optimizer=sgd,adam")
    command = ("tune", *arms, "seed=7,8", "--over", "optimizer.lr=1e-6,0.1,10", "--score=loss")
    status, output = cli(*command)
    assert status == 0 and "10% held out" in output
    assert Path("runs/tuned.png").exists() and Path("runs/tuned.pdf").exists()
    losses = {"sgd": {}, "adam": {}}
    for run in map(open_run, Path("runs/tuning").glob("*/run.h5")):
        assert set(run) == {"train", "test", "validation"}
        name, lr = run.config["optimizer"]["name"], run.config["optimizer"]["lr"]
        losses[name][lr] = losses[name].get(lr, 0) + run["validation"]["loss"][-1]
    best = {name: min(by_rate, key=by_rate.get) for name, by_rate in losses.items()}
    assert 1e-6 not in best.values()
    with pytest.raises(InputError, match="name runs/tuning"):
        load_arms("runs")

    runs = experiment.run(*arms, "metrics=[]", tuned="runs/tuned.yaml")
    assert {r.config["optimizer"]["name"]: r.config["optimizer"]["lr"] for r in runs} == best
    assert "validation" not in runs[0] and runs[0].provenance["tuned"] == ["optimizer.lr"]
    typed = (*TINY, "metrics=[]", f"optimizer.lr={best['sgd']}")
    assert experiment.plan(*typed).runs[0].provenance["hash"] == runs[0].provenance["hash"]
    assert [len(load_arms(folder)[0]) for folder in ("runs", "runs/tuning")] == [2, 6]


@pytest.mark.usefixtures("_undrawn")
@pytest.mark.slow
def test_a_tuning_in_parts_adds_up_and_fits_no_other_arm(cli):
    experiment.tune(*TINY, "norm=none", over="optimizer.lr=1e-6,0.3")
    experiment.tune(*TINY, "norm=batch", over="optimizer.lr=1e-6")
    status, output = cli("tune", *TINY, "norm=batch", "--over=optimizer.lr=1e-6,0.2")
    assert status == 0 and "1 already finished" in output and "upper end of the grid" in output
    assert len(read_tuned("runs").arms) == 2

    def rates(*overrides):
        sweep = experiment.plan(*TINY, *overrides, tuned="runs")
        return [run.config["optimizer"]["lr"] for run in sweep.runs]

    assert rates("norm=none,batch", "train.steps=50") == [0.3, 0.2]
    for other, message in {
        "model.width=9": r"model.width=8 \(here 9\)",
        "data.path=other.npz": "data.contents",
        "optimizer.lr=1": "leave out optimizer.lr=1",
    }.items():
        with pytest.raises(InputError, match=message):
            rates(other)
    file = Path("runs/tuned.yaml")
    file.write_text(file.read_text().replace("[train.steps]", "[model.width]"))
    assert rates("model.width=9") == [0.2]


@pytest.mark.usefixtures("_undrawn")
@pytest.mark.slow
def test_an_experiments_grids_keep_their_arms_and_a_key_may_follow_the_tuned_one():
    Path("my/experiment").mkdir(parents=True)
    Path("my/experiment/mine.yaml").write_text(
        "# @package _global_\noptimizer.weight_decay: ${product:${optimizer.lr},0.01}\ngrids:\n"
        "  - {norm: none, optimizer.lr: '1e-6,0.5'}\n  - {norm: batch, optimizer.lr: '1e-6,0.25'}\n"
    )
    typed = (*TINY, "experiment=mine")
    experiment.tune(*typed, over="optimizer.lr", config_dir="my")
    runs = experiment.plan(*typed, tuned="runs", config_dir="my").runs
    assert [run.config["optimizer"]["weight_decay"] for run in runs] == [0.005, 0.0025]
    assert [path.name for path in Path("runs").glob("mine*")] == ["mine-tuning"]


@pytest.mark.usefixtures("_undrawn")
def test_a_score_of_ones_own_cannot_read_the_test_data():
    Path("mine.py").write_text(
        "def peek(run): return run['test']['accuracy'][-1]\n"
        "def slow(run): return -run['train']['lr'][-1]\n"
    )
    with pytest.raises(InputError, match="never sees"):
        experiment.tune(*TINY, over="optimizer.lr=0.1,0.2", score="mine.peek")
    (arm,) = experiment.tune(*TINY, over="optimizer.lr=0.1,0.2", score="mine.slow")
    assert arm.values == {"optimizer.lr": 0.1}


@pytest.mark.usefixtures("_undrawn")
def test_an_arm_that_always_diverges_gets_no_value(cli):
    net = ("model=dln", "data=regression", "norm=none", "train.steps=8", "device=cpu")
    status, output = cli("tune", *net, "--over=optimizer.lr=1e6")
    assert status == 1 and "nothing chosen" in output and "validation loss" in output
    assert "has no tuned value" in cli("run", *net, "--tuned=runs")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--over=seed=0,1", "seed cannot be tuned"),
        ("--over=optimizer.lr", "no grid lists values"),
        ("--over=optimizer.lr=1,2 optimizer.lr=3", "leave out optimizer.lr=3"),
        ("--over=optimizer.lr=1 --score=test_accuracy", "--score is accuracy, loss"),
        ("--over=optimizer.lr=1 data.validation=10", "must be a share"),
    ],
)
def test_a_mistake_is_named_before_any_training(cli, words, message):
    status, output = cli("tune", *TINY, *words.split())
    assert status == 2 and message in output
    assert not list(Path().rglob("job.json"))


@pytest.mark.parametrize("value", [1e-6, 3, None, True, "cosine", "a b,c", [0.9, 0.99], {"a": 1}])
def test_a_value_survives_as_an_override(value):
    assert value_of(as_override("+key", value)) == value
