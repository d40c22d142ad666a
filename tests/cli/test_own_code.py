"""A user's metric, model and config folder, live and through `landscape measure`."""

import sys
from pathlib import Path

import numpy as np
import pytest

from landscape import open_run
from landscape.cli.main import main
from landscape.results.files import lock_for

CODE = """
from torch import nn

def size(probe, power=2):
    return sum(g.abs().pow(power).sum() for g in probe.grad.values())

def faulty(probe):
    return 1 / (2 - probe.step)

def plain_net(input_shape, outputs, hidden=4):
    return nn.Sequential(nn.Linear(input_shape[0], hidden), nn.Linear(hidden, outputs))
"""
FIVE = (
    "metrics=[loss_landscape,gradient_predictiveness,beta_smoothness,covariate_shift,activations]"
)
MINE = "+metrics.mine._target_=own_code.size"
SMALL = (
    "run model=dln model.depth=3 data=regression noise=paper optimizer=adam schedule=cosine "
    "train.steps=6 measure.every=2 measure.multiples=[1,3] snapshots.every=2"
)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own_code.py").write_text(CODE)
    yield
    sys.modules.pop("own_code", None)


def landscape(line):
    return main(line.split())


def result(folder="runs"):
    (path,) = Path(folder).glob("*/*/run.h5")
    return path


def test_measuring_later_gives_the_live_values():
    assert landscape(f"{SMALL} {FIVE} {MINE} runs_dir=live") == 0
    assert landscape(f"{SMALL} metrics=[]") == 0
    assert landscape(f"measure {result().parent} {FIVE}") == 0
    assert landscape(f"measure {result()} {MINE}") == 0
    live, later = open_run(result("live")), open_run(result())
    assert set(later) == set(live) and later.status == "finished"
    assert np.isfinite(later["activations"]["mean_change"]).all()
    for group, table in live.items():
        assert later[group].attrs == table.attrs
        for field in table:
            np.testing.assert_array_equal(later[group][field], table[field], f"{group}/{field}")


def test_measuring_later_cannot_damage_the_run(capsys):
    assert landscape(f"{SMALL} metrics=[beta_smoothness]") == 0
    before = result().read_bytes()
    for line, status, cause in [
        ("metrics=[beta_smoothness]", 0, "already has"),
        ("metrics=[beta_smoothness] measure.multiples=[2]", 2, "another name"),
        (f"{MINE} +metrics.bad._target_=own_code.faulty", 1, "'bad' failed at step 2"),
        (f"{MINE} optimizer.lr=1", 2, "cannot be set"),
        ("+metrics.train._target_=own_code.size", 2, "other than train"),
        (f"{result().parent} {MINE}", 2, "name the folder that holds them"),
        ("", 2, "name what to measure"),
    ]:
        assert landscape(f"measure {result()} {line}") == status
        assert cause in "".join(capsys.readouterr())
    with lock_for(result()):
        assert landscape(f"measure {result()} {MINE}") == 2
    assert result().read_bytes() == before


def test_measuring_a_folder_goes_on_past_a_run_without_saved_weights(capsys):
    assert landscape(f"{SMALL} metrics=[] seed=1,2") == 0
    assert landscape(f"{SMALL.replace('snapshots.every=2', '')} metrics=[] seed=0") == 0
    next(Path("runs").glob("*/*seed0*/checkpoint.pt")).unlink()
    assert landscape(f"measure runs {MINE}") == 2
    (complaint,) = [line for line in capsys.readouterr().err.splitlines() if "snapshots" in line]
    assert "seed0" in complaint
    runs = map(open_run, Path("runs").glob("*/*/run.h5"))
    assert {run.config["seed"]: "mine" in run for run in runs} == {0: False, 1: True, 2: True}


def test_a_faulty_metric_fails_its_run_by_name_and_step(capsys):
    assert landscape(f"{SMALL} metrics=[] +metrics.bad._target_=own_code.faulty") == 1
    assert "'bad' failed at step 2" in capsys.readouterr().err
    assert list(open_run(result())["bad"]["step"]) == [0]


@pytest.mark.slow
def test_own_model_and_config_folder_under_the_local_launcher():
    Path("my conf/metrics").mkdir(parents=True)
    Path("my conf/metrics/mine.yaml").write_text("mine: {_target_: own_code.size, power: 1e0}")
    line = (
        "run model._target_=own_code.plain_net +model.hidden=3 data=regression optimizer.lr=1e-5 "
        "train.steps=2 metrics=[mine,covariate_shift] launcher=local hydra.launcher.n_jobs=2"
    )
    assert main([*line.split(), "seed=0,1", "--config-dir", "my conf"]) == 0
    runs = [open_run(path) for path in Path("runs").glob("*/plain_net-*/run.h5")]
    assert len(runs) == 2
    for run in runs:
        assert run["mine"].attrs["power"] == 1 and run["mine"]["value"][0] > 0
        assert list(run["covariate_shift"]["layer"]) == ["0", "1"]
