"""The examples that need no download run as they are printed."""

import re
import runpy
from pathlib import Path

import numpy as np

from landscape import Tracker, open_run
from tests.integrations.checking import tensorboard_scalars
from tests.probing.cases import Case

ROOT = Path(__file__).parents[2]


def test_the_lightning_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")  # the example sets these, and they must not last
    monkeypatch.setenv("PL_SEED_WORKERS", "0")
    runpy.run_path(str(ROOT / "examples/lightning_module.py"))
    shown = tensorboard_scalars("lightning_logs/version_0")["landscape/beta/beta"]
    rows = open_run("lightning.h5")["beta"]
    assert shown == list(zip(range(0, 160, 20), rows["beta"].astype(np.float32), strict=True))


def test_the_manuals_callback_writes_a_tensorboard_event_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/frameworks.md").read_text("utf-8"), re.S
    )
    (example,) = (block for block in blocks if "SummaryWriter" in block)
    case = Case(tmp_path)
    exec(example, names := {"Tracker": Tracker, **vars(case)})
    with names["tracker"] as tracker:
        for step in range(3):
            with tracker.step(case.batch):
                case.update()
            tracker.log("train", loss=step / 2)
    names["board"].close()
    scalars, beta = tensorboard_scalars("board"), open_run("run.h5")["beta"]["beta"]
    assert scalars["beta/beta"] == list(enumerate(beta.astype(np.float32)))
    assert scalars["train/loss"] == [(0, 0), (1, 0.5), (2, 1)]


def test_the_series_example_draws_each_layer_over_training(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = (ROOT / "examples/checkpoint_series.py").read_text("utf-8")
    exec(
        source.replace("(0, 10, 30, 100, 300)", "(0, 3)").replace('"n_layer": 3', '"n_layer": 1'),
        {},
    )
    largest = open_run("series.h5")["sharpness"]["largest"]
    assert largest.shape == (2, 2) and (largest > 0).all() and Path("over_training.png").exists()
