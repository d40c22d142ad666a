"""The tracker takes the configs that users really pass, and loses no rows."""

import argparse
import dataclasses
import enum
import gc
import subprocess
import sys
from collections import namedtuple
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf
from torch import nn

from landscape import Measure, MetricError, open_run
from landscape.analysis.arms import group_arms
from landscape.errors import InputError
from tests.probing.cases import Case


@dataclasses.dataclass(slots=True)
class Settings:
    lr: float = 0.1
    seed: int = 1


class Defaults:
    lr, seed = 0.1, 1

    def describe(self):
        return "a method is no setting"


class Exporting:
    def to_dict(self):
        return {"lr": 0.1, "seed": 1}


@pytest.mark.parametrize(
    "config",
    [
        argparse.Namespace(lr=0.1, seed=np.int64(1)),
        Settings(),
        Defaults,
        Defaults(),
        Exporting(),
        namedtuple("Config", "lr seed")(0.1, 1),
        OmegaConf.create({"lr": 0.1, "seed": "${oc.decode:'1'}"}),
    ],
)
def test_kinds_of_config(config, tmp_path):
    assert Case(tmp_path).track(config=config).config == {"lr": 0.1, "seed": 1}


@pytest.mark.parametrize("config", ["lr=0.1", [1, 2], 3, OmegaConf.create({"lr": "???"})])
def test_what_is_no_config_is_refused_before_a_file_is_made(config, tmp_path):
    with pytest.raises(InputError, match="config"):
        Case(tmp_path).tracker(config=config)
    assert not list(tmp_path.iterdir())


class Schedule:
    def __init__(self, warmup, private=0):
        self.warmup, self._private, self.itself = warmup, private, self


Colour = enum.Enum("Colour", "RED BLUE")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (Path("/data/clean/train"), Path("/data/noisy/train")),
        ("/data/clean/train", "/data/noisy/train"),
        ({"paths": [Path("a/train")]}, {"paths": [Path("b/train")]}),
        (Schedule(1), Schedule(2)),
        (Schedule(1, 1), Schedule(1, 2)),
        (Settings(0.1), Settings(0.2)),
        (nn.Dropout(0.1), nn.Dropout(0.2)),
        (partial(nn.Dropout, p=0.1), partial(nn.Dropout, p=0.2)),
        (lambda step: 0.1, lambda step: 0.2),
        (torch.float16, torch.bfloat16),
        (Colour.RED, Colour.BLUE),
        ({(1, 2): {"a"}}, {(1, 2): {"b"}}),
        (torch.zeros(2000), torch.ones(2000)),
    ],
)
def test_runs_are_pooled_only_if_their_settings_are_the_same(one, other, tmp_path):
    runs = [
        Case(tmp_path / str(seed)).track(config={"seed": seed, "setting": setting})
        for seed, setting in enumerate([one, one, other])
    ]
    assert [len(arm.runs) for arm in group_arms(runs)] == [2, 1]
    assert all(b"/data/" not in run.path.read_bytes() for run in runs)


def test_a_tracker_that_is_dropped_keeps_its_rows(tmp_path):
    case = Case(tmp_path)
    tracker = case.tracker(every=100)
    for step in range(3):
        with tracker.step(case.batch):
            case.update()
        tracker.log("train", value=step)
    with pytest.warns(UserWarning, match="never closed"):
        del tracker
        gc.collect()
    run = open_run(case.path)
    assert run.status == "interrupted" and run["train"]["value"].tolist() == [0, 1, 2]


@pytest.mark.slow
def test_a_tracker_that_is_open_at_exit_keeps_its_rows(tmp_path):
    program = (
        "import sys, pathlib; from tests.probing.cases import Case\n"
        "tracker = Case(pathlib.Path(sys.argv[1])).tracker(); tracker.log('train', value=7)"
    )
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", program, tmp_path], cwd=root, check=True)
    assert open_run(tmp_path / "run.h5")["train"]["value"].tolist() == [7]


def test_time_is_forecast_and_kept(tmp_path, monkeypatch, capsys):
    clock = [1.0]
    monkeypatch.setattr("landscape.probing.recording.costs.time.perf_counter", lambda: clock[0])

    def taking(seconds):
        clock[0] += seconds
        return 0

    case = Case(tmp_path)
    case.metrics = {"cheap": lambda _: taking(2), "dear": Measure(lambda _: taking(30), every=10)}
    run = case.track(lambda: (case.update(), taking(1)), steps=10, every=2)
    assert capsys.readouterr().err.endswith("take 80% of the time (cheap 20%, dear 60%)\n")
    expected = {"training": 10, "tracker": 0, "metrics": {"cheap": 10, "dear": 30}}
    assert run.provenance["seconds"] == expected


def test_a_metric_that_runs_out_of_memory_is_named_and_training_goes_on(tmp_path):
    case, untracked = Case(tmp_path), Case(tmp_path)

    def greedy(probe):
        with probe.model():
            return torch.empty(2**60, dtype=torch.uint8)

    case.metrics["greedy"] = greedy
    with case.tracker() as tracker:
        for _ in range(2):
            failure = pytest.raises(MetricError, match=r"'greedy'.*out of memory.*smaller batch")
            with failure, tracker.step(case.batch):
                case.update()
            untracked.update()
    torch.testing.assert_close(
        case.model.state_dict(), untracked.model.state_dict(), rtol=0, atol=0
    )
    assert len(open_run(case.path)["beta"]["beta"]) == 2
