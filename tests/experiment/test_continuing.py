"""More steps of a finished run, asked for from Python."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from landscape import experiment
from landscape.training.learner import Learner
from tests.training import bench

METRICS = "metrics=[activations,mode_gap,beta_smoothness]"
SHORT = 5  # its last step is measured, and its final test is not due in the longer run


@pytest.fixture(autouse=True)
def _place(tmp_path, monkeypatch):
    monkeypatch.chdir(bench.furnish(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def trained(monkeypatch):
    """The steps that were taken."""
    steps, update = [], Learner.update
    monkeypatch.setattr(
        Learner, "update", lambda s, n, batch: steps.append(n) or update(s, n, batch)
    )
    return steps


def train(steps, *overrides):
    usual = ("schedule=constant", "schedule.warmup=7", "test.every=4", METRICS)
    (run,) = experiment.run(*bench.toy(*usual, f"train.steps={steps}", *overrides))
    return run


def files(run):
    return {f.name: f.read_bytes() for f in run.path.parent.rglob("*") if f.is_file()}


def assert_same_bits(run, fresh):
    assert (run.config, set(run), run.warnings) == (fresh.config, set(fresh), ())
    for group, table in fresh.items():
        assert (set(run[group]), run[group].attrs) == (set(table), table.attrs)
        for name, values in table.items():
            np.testing.assert_array_equal(run[group][name], values, strict=True)
    ours, theirs = (torch.load(r.path.with_name("checkpoint.pt"))["model"] for r in (run, fresh))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_a_longer_run_goes_on_with_the_bits_of_a_fresh_one(trained):
    short = train(SHORT, "snapshots.every=2")
    experiment.add_metrics(short.path.parent, "metrics=[loss_landscape]")
    before = files(short)
    trained.clear()
    longer = train(10, "snapshots.every=2")
    # Steps 0 to 2 check the code, and the first 5 the checkpoint. Step 10 is for the next check.
    assert [step for step in trained if step > 2] == [5, 5, 6, 7, 8, 9, 10]
    assert longer.provenance["continues"] == {"hash": short.provenance["hash"], "step": SHORT}
    assert files(short) == before
    fresh = train(10, "snapshots.every=2", "runs_dir=fresh")
    assert_same_bits(longer, fresh)
    assert files(longer).keys() == files(fresh).keys()


@pytest.mark.parametrize("reason", ["schedule", "threads", "damage", "snapshots"])
def test_it_starts_over_where_going_on_could_differ(reason):
    both = ["schedule=cosine", "schedule.warmup=0"] * (reason == "schedule")
    short = train(SHORT, *both, *["threads=2"] * (reason == "threads"))
    if reason == "damage":
        short.path.with_name("checkpoint.pt").write_text("cut off")
    longer = train(10, *both, *["snapshots.every=2"] * (reason == "snapshots"))
    assert (longer.status, "continues" in longer.provenance) == ("finished", False)


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
def test_a_run_without_snapshots_is_measured_at_its_last_checkpoint(schedule):
    run = train(4, f"schedule={schedule}", "schedule.warmup=0", "metrics=[]")
    (run,) = experiment.add_metrics(run.path.parent, "metrics=[beta_smoothness]")
    added = run["beta_smoothness"]
    assert added.step.tolist() == [4]
    assert np.isfinite(added["beta"]).all()
    if schedule == "constant":
        live = train(5, "schedule.warmup=0", "runs_dir=live")["beta_smoothness"]
        assert added["ratio"][0].tolist() == live["ratio"][live.step == 4][0].tolist()


def test_a_plan_writes_nothing_and_a_failure_is_raised():
    sweep = experiment.plan(*bench.toy("seed=0,1"))
    assert [run.config["seed"] for run in sweep.runs] == [0, 1]
    assert not Path("runs").exists()
    with pytest.raises(experiment.SweepError, match="TypeError"):
        train(2, "+metrics.faulty._target_=math.sqrt")


def test_a_surface_from_python_is_taken_at_the_last_saved_step():
    run = train(2, "metrics=[]")
    settings = {"dimensions": 1, "points": 3, "mode": "eval", "split": "test", "batches": None}
    (surface,) = experiment.surface(run.path.parent, **settings)
    assert surface["surface"]["x"].tolist() == [-1, 0, 1]
    assert surface["surface"].attrs["snapshot"] == 2
