from dataclasses import replace

import numpy as np
import pytest

from landscape import MismatchWarning
from landscape.analysis.loading import load_arms
from landscape.results import ResultError, to_frame
from landscape.results.withholding import withhold_rows
from tests.analysis.made_up import MULTIPLES, STEPS, own_loop, run, save, table


def test_a_sweep_has_each_runs_rows_beside_its_config(tmp_path):
    runs = [run("none", 0, accuracy=0.25), run("none", 1, accuracy=0.5)]
    save([*runs, run("batch", 0, accuracy=0.75, roughness=3, status="interrupted")], tmp_path)
    frame = to_frame(str(tmp_path), "train")
    assert list(frame)[:5] == ["step", "loss", "accuracy", "run", "status"]
    by_run = frame.groupby(["norm.name", "seed", "status"])["accuracy"].agg(["mean", "size"])
    assert list(by_run.itertuples(name=None)) == [
        (("batch", 0, "interrupted"), 0.75, 201),
        (("none", 0, "finished"), 0.25, STEPS),
        (("none", 1, "finished"), 0.5, STEPS),
    ]
    rays = to_frame(tmp_path, "gradient_predictiveness", "difference", keys=["norm.name"])
    assert list(rays) == ["step", "multiple", "difference", "run", "status", "norm.name"]
    first = rays[(rays["norm.name"] == "batch") & (rays["step"] == 0)]
    assert first["difference"].tolist() == list(3 * MULTIPLES)


def test_a_file_in_two_of_the_folders_counts_once(tmp_path):
    one, other = save([run("none")], tmp_path / "a"), save([run("batch")], tmp_path / "b")
    assert len(to_frame([str(one), other, tmp_path / "b/../a"])) == 2 * STEPS
    (tmp_path / "empty").mkdir()
    arms, problems = load_arms([str(tmp_path), one, tmp_path / "empty"])
    assert [len(arm.runs) for arm in arms] == [1, 1]
    assert problems == [f"{tmp_path / 'empty'} has no runs"]


def test_no_setting_hides_a_field_and_any_can_be_grouped_by(tmp_path):
    configs = [{"lr": 1, "status": "new", "betas": [0.9, 0.99]}, {"lr": 2, "betas": [{"a": 1}]}]
    train = table([0], lr=0.5)
    save([own_loop(f"{n}.h5", c, train=train) for n, c in enumerate(configs)], tmp_path)
    frame = to_frame(tmp_path)
    assert (frame["lr"].tolist(), frame["config.lr"].tolist()) == ([0.5, 0.5], [1, 2])
    assert frame["status"].tolist() == ["finished"] * 2
    assert frame.groupby("betas", sort=False).ngroups == 2


def test_failed_checks_and_damaged_files_are_not_passed_over(tmp_path):
    doubted = own_loop("a.h5", m=withhold_rows(table([0, 1], "f", value=3), [False, True]))
    save([replace(doubted, warnings=("a doubt",))], tmp_path)
    (tmp_path / "run.h5").write_text("cut off")
    with pytest.warns(MismatchWarning, match=r"(?s)run\.h5 is damaged.*a\.h5: a doubt"):
        frame = to_frame(tmp_path, "m")
    assert list(frame) == ["step", "value", "run", "status"]
    np.testing.assert_array_equal(frame["value"], [3, np.nan])


def test_a_mistake_says_what_there_is(tmp_path):
    with pytest.raises(ResultError, match="no readable runs"):
        to_frame(tmp_path)
    save([run()], tmp_path)
    with pytest.raises(ResultError, match=r"no run has 'trian'.*train"):
        to_frame(tmp_path, "trian")
    with pytest.raises(KeyError, match=r"no run's config has 'lr'.*optimizer\.lr"):
        to_frame(tmp_path, keys=["lr"])
