"""A resumed run is the same run, and an arm is one network."""

from pathlib import Path

import pytest
import torch

from landscape import Tracker
from landscape.analysis import group_arms
from landscape.metrics import LossLandscape
from landscape.results.run import read_run
from tests.defaults.loops import regression, runs_in, save, squared_error, track

STOP = """
import os, signal
def stop(probe):
    if probe.step == 3 and os.path.exists("stop"):
        os.remove("stop")
        os.kill(os.getpid(), signal.SIGTERM)
    return 0
"""
NET = """
import collections, itertools, random, time, numpy, torch
from torch import nn
COUNTS, TOKEN = {{"calls": 0}}, "a constant"
class Net(nn.Linear):
    made = 0
    def __init__(self):
        super().__init__(784, 10)
        self.kept = {start}
    def forward(self, x):
        factor = 1
        if self.training:
            {change}
        return super().forward(x.flatten(1)) * factor
"""
RUN = ("run", "metrics=[]", "+metrics.stop._target_=stopping.stop", "measure.every=1")


def whole_and_resumed(cli, *words):
    save("stopping.py", STOP)
    assert cli(*RUN, *words, "train.steps=8", "runs_dir=whole")[0] == 0
    Path("stop").touch()
    assert cli(*RUN, *words, "train.steps=8", "runs_dir=cut")[0] == 130
    status, output = cli(*RUN, *words, "train.steps=8", "runs_dir=cut")
    assert status == 0
    (whole,), (cut,) = runs_in("whole"), runs_in("cut")
    for group, table in whole.items():
        assert [table[field].tolist() for field in table] == [cut[group][f].tolist() for f in table]
    return cut, output


@pytest.mark.parametrize(
    ("start", "change"),
    [
        ("0", "self.kept += 1; factor = 1 + (self.kept > 7)"),
        ("[]", "self.kept.append(len(x)); factor = len(self.kept)"),
        ("None", "self.kept = factor = x.mean() + (self.kept or 0)"),
        ("collections.deque(maxlen=3)", "self.kept.append(x.mean()); factor = sum(self.kept)"),
        ("torch.Generator().manual_seed(0)", "factor = torch.rand((), generator=self.kept)"),
        (
            "[random.Random(0), numpy.random.default_rng(0)]",
            "factor = sum(g.random() for g in self.kept)",
        ),
        ("0", "Net.made += 1; COUNTS['calls'] += 1; self.kept += 1; factor = self.kept"),
    ],
)
def test_what_a_model_remembers_is_saved(cli, start, change):
    save("nets.py", NET.format(start=start, change=change))
    cut, _ = whole_and_resumed(cli, "model._target_=nets.Net")
    assert [resume["step"] for resume in cut.provenance["resumes"]] == [4]
    assert b"a constant" not in (cut.path.parent / "checkpoint.pt").read_bytes()


@pytest.mark.parametrize(
    ("start", "change", "reason"),
    [
        ("itertools.count(1)", "factor = next(self.kept)", "does not hold model.kept"),
        ("(n for n in range(1, 99))", "next(self.kept)", "does not hold model.kept"),
        (
            "__import__('io').StringIO()",
            "self.kept.write('.'); factor = self.kept.tell()",
            "other losses",
        ),
    ],
)
def test_a_run_whose_state_cannot_be_saved_starts_again_and_says_why(cli, start, change, reason):
    save("nets.py", NET.format(start=start, change=change))
    cut, output = whole_and_resumed(cli, "model._target_=nets.Net")
    assert reason in cut.provenance["restarted"] and "again from step 0" in output


METRICS = """
class Distance:
    first = None
    def __call__(self, probe):
        self.first = self.first or {name: w.clone() for name, w in probe.params.items()}
        return sum((w - self.first[name]).square().sum() for name, w in probe.params.items())
class Counted:
    def __init__(self):
        self.numbers = iter(range(99))
    def __call__(self, probe):
        return next(self.numbers)
    def state_dict(self):
        return {"left": self.numbers.__length_hint__()}
    def load_state_dict(self, state):
        self.numbers = iter(range(99 - state["left"], 99))
CALLS = 0
def by_global(probe):
    global CALLS
    CALLS += 1
    return CALLS
def by_default(probe, seen=[]):
    seen.append(probe.loss)
    return sum(seen)
def _closure(total=0):
    def metric(probe):
        nonlocal total
        total += probe.loss
        return total
    return metric
by_closure = _closure()
"""


def test_what_a_metric_remembers_is_saved(cli):
    save("mine.py", METRICS)
    names = ("Distance", "Counted", "by_global", "by_default", "by_closure")
    cut, _ = whole_and_resumed(
        cli, "model=mlp", *(f"+metrics.{n}._target_=mine.{n}" for n in names)
    )
    assert "restarted" not in cut.provenance and cut["by_global"]["value"][-1] == 8


def test_a_longer_run_goes_on_from_a_global_counter(cli):
    change = "COUNTS['calls'] += 1; factor = COUNTS['calls']"
    save("nets.py", NET.format(start=0, change=change))
    for folder, steps in (("whole", 6), ("cut", 3), ("cut", 6)):
        cli(
            "run",
            "model._target_=nets.Net",
            "metrics=[]",
            f"train.steps={steps}",
            f"runs_dir={folder}",
        )
    (longer,) = (run for run in runs_in("cut") if "continues" in run.provenance)
    assert longer["train"]["loss"].tolist() == runs_in("whole")[0]["train"]["loss"].tolist()


SMALL = """
from torch import nn
def net(): return nn.Sequential(nn.Flatten(), nn.Linear(784, 4), nn.ReLU(), nn.Linear(4, 10))
"""


@pytest.mark.parametrize(
    ("edited", "sizes"),
    [
        (SMALL.replace("4)", "8)").replace("(4", "(8"), [2, 1]),
        (SMALL.replace("ReLU", "Tanh"), [2, 1]),
        (SMALL + "def unused(): pass\n", [3]),
        (SMALL.replace("784", "28 * 28"), [3]),
    ],
)
def test_only_an_edit_that_changes_the_network_splits_an_arm(cli, edited, sizes):
    for code, seeds in ((SMALL, "1,2"), (edited, "3")):
        save("nets.py", code)
        cli("run", "model._target_=nets.net", "metrics=[]", "train.steps=1", f"seed={seeds}")
    assert [len(arm.runs) for arm in group_arms(runs_in())] == sizes


@pytest.mark.parametrize("step", [0, 2])
def test_another_config_does_not_erase_an_interrupted_run(step):
    model, batch = regression()
    optimizer, metrics = torch.optim.SGD(model.parameters(), 0.1), {"band": LossLandscape()}
    tracker = Tracker(model, optimizer, squared_error, metrics, config={"lr": 0.1}, quiet=True)
    for _ in range(5):
        with tracker.step(batch):
            optimizer.zero_grad()
            squared_error(model, batch).backward()
            optimizer.step()
    tracker.suspend()
    before = read_run("run.h5")["band"]["loss"]
    track(metrics, config={"lr": 0.01}, resume_at=step)
    kept = read_run("run.superseded-1.h5")
    assert kept["band"]["loss"].tolist() == before.tolist()
    assert (kept.config, kept.status) == ({"lr": 0.1}, "interrupted")
