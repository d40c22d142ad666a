"""A run that has finished under another experiment's name is copied, if it is truly the same."""

import shutil
import sys
from pathlib import Path

import pytest

from landscape import experiment
from landscape.cli.main import main
from landscape.results.folder import RunFolder
from landscape.training import attempt
from scripts.soak import differences
from tests.training import bench

SHORT = ("train.steps=4", "metrics=[]")


@pytest.fixture(autouse=True)
def trainings(tmp_path, monkeypatch):
    monkeypatch.chdir(bench.furnish(tmp_path))
    Path("conf/experiment").mkdir(parents=True)
    for name in ("one", "two"):
        Path(f"conf/experiment/{name}.yaml").write_text("# @package _global_\nseed: 0\n")
    calls, train = [], attempt.train
    monkeypatch.setattr(attempt, "train", lambda *given: calls.append(given) or train(*given))
    return calls


def run(name, *overrides):
    return experiment.run(*bench.toy(f"experiment={name}", *SHORT, *overrides), config_dir="conf")


def test_the_copy_is_a_whole_run_of_its_own_experiment(trainings):
    (first,) = run("one", "snapshots.every=1")
    (second,) = run("two", "snapshots.every=2")
    assert len(trainings) == 1
    assert (first.config["experiment"], second.config["experiment"]) == ("one", "two")
    assert second.provenance == first.provenance | {"copied_from": "one"}
    assert RunFolder(second.path.parent).snapshot_steps() == [0, 2, 4]

    shutil.rmtree("runs/one")
    (afresh,) = run("two", "snapshots.every=2", "runs_dir=elsewhere")
    assert (len(trainings), differences(second.path.parent, afresh.path.parent)) == (2, [])
    (measured,) = experiment.add_metrics("runs/two", "metrics=[beta_smoothness]")
    assert measured["beta_smoothness"].step.tolist() == [0, 2]


def test_two_experiments_of_one_sweep_train_their_common_run_once(trainings):
    assert [each.config["experiment"] for each in run("one,two")] == ["one", "two"]
    assert len(trainings) == 1


def test_a_dry_run_says_so_and_copies_nothing(capsys):
    run("one")
    assert main(["run", *bench.toy("experiment=two", "seed=0,1", *SHORT), "-cd", "conf", "-n"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[:2]] == [
        "reusable",
        "new",
    ]
    assert not Path("runs/two").exists()


def edit_the_code(folder):
    Path("steered_toy.py").write_text(Path("steered_toy.py").read_text() + "\nEDITED = 1\n")


@pytest.mark.parametrize(
    ("spoil", "overrides"),
    [
        (edit_the_code, ()),
        (lambda folder: folder.checkpoint.unlink(), ()),
        (lambda folder: folder.result.write_bytes(b"cut short"), ()),
        (lambda folder: (folder.path.parent / ".reference").touch(), ()),
        (lambda folder: None, ("snapshots.every=2",)),
    ],
)
def test_a_run_that_could_not_stand_in_is_not_copied(trainings, monkeypatch, spoil, overrides):
    monkeypatch.delitem(sys.modules, "steered_toy", raising=False)
    monkeypatch.syspath_prepend(Path.cwd())
    (first,) = run("one")
    spoil(RunFolder(first.path.parent))
    (second,) = run("two", *overrides)
    assert (len(trainings), "copied_from" in second.provenance) == (2, False)
