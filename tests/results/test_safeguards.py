"""Copies, mistaken resumes, misplaced files, and file systems without locks."""

import errno
import fcntl
import os
import shutil
import warnings

import h5py
import numpy as np
import pytest

from landscape import MismatchWarning
from landscape.analysis.loading import load_arms
from landscape.monitoring.state import states_of
from landscape.results import RunWriter, find_results, open_run, open_runs
from landscape.results.folder import RunFolder, has_ended_well, write_note
from landscape.results.run import read_run


def written(path, steps, config={}, provenance={}, groups=("train",), loss=1.0, **options):  # noqa: B006
    writer = RunWriter(path, config, provenance, **options)
    for step in steps:
        for group in groups:
            writer.add(group, step, {"loss": loss * step})
        writer.flush()
    return writer


def steps_in(path):
    return read_run(path)["train"].step.tolist()


@pytest.mark.parametrize("fault", [None, "a lost segment", "a cut segment", "a failure between"])
def test_the_finished_file_beats_the_segments_of_an_earlier_copy(tmp_path, fault):
    away, home = tmp_path / "away" / "run.h5", tmp_path / "home" / "run.h5"

    def copy():
        shutil.copytree(away.parent, home.parent, dirs_exist_ok=True)

    written(away, range(3)).suspend()
    copy()
    if fault == "a failure between":
        written(away, [], resume_at=3).finish("failed")
    writer = written(away, range(3, 6), resume_at=3)
    copy()
    writer.finish("finished")
    copy()
    first = home.with_name("run.h5.parts") / "000000-from-0.h5"
    if fault == "a lost segment":
        first.unlink()
    if fault == "a cut segment":
        first.write_bytes(b"half")

    assert (open_run(home).status, steps_in(home)) == ("finished", list(range(6)))
    assert has_ended_well(home) and states_of([home])[0].status == "finished"
    written(home, [6], resume_at=6).suspend()  # segments that do come later still count
    assert (open_run(home).status, steps_in(home)) == ("interrupted", list(range(7)))


def test_what_a_resume_drops_from_a_finished_file_is_kept(tmp_path):
    path = tmp_path / "run.h5"
    written(path, range(20)).finish("finished")
    for number, end in ((1, 20), (2, 4)):
        with pytest.warns(UserWarning, match=f"kept as run.superseded-{number}.h5"):
            written(path, range(2, 4), resume_at=2).finish("finished")
        assert steps_in(tmp_path / f"run.superseded-{number}.h5") == list(range(end))
    assert (steps_in(path), find_results(tmp_path)) == ([0, 1, 2, 3], [path])


@pytest.mark.parametrize(
    ("stored", "options", "doubt"),
    [
        (range(5), {"resume_at": 5}, None),
        (range(0, 11, 5), {"resume_at": 15}, None),
        ([0], {"resume_at": 50, "every": {"train": 50}}, None),
        (range(5), {"resume_at": 5, "config": {"a": {"lr": 1.0}}}, None),
        (range(5), {"resume_at": 6}, "ended at step 4"),
        (range(0, 11, 5), {"resume_at": 16}, "ended at step 10"),
        ([0], {"resume_at": 51, "every": {"train": 50}}, "ended at step 0"),
        (range(5), {"resume_at": 5, "config": {"a": {"lr": 2}}}, "a.lr was 1 and is 2"),
    ],
)
def test_a_gap_or_another_config_is_warned_of_and_noted(tmp_path, stored, options, doubt):
    written(tmp_path / "run.h5", stored, {"a": {"lr": 1}}).finish("finished")
    with warnings.catch_warnings(record=True, action="always") as issued:
        written(tmp_path / "run.h5", [], **options).finish("finished")
    assert [w.category for w in issued] == [MismatchWarning] * bool(doubt)
    assert [doubt in text for text in read_run(tmp_path).warnings] == [True] * bool(doubt)


def test_what_a_user_added_outlives_a_rewrite(tmp_path):
    path = tmp_path / "run.h5"
    written(path, range(2)).finish("failed", "an error")
    with h5py.File(path, "r+") as file:
        file.attrs["note"] = "for the rebuttal"
        file["train"].attrs["checked"] = np.float32([1, 2])
        file["train/loss"].attrs["units"] = "nats"
        file["train/smoothed"] = [0.5]
        file["mine/weights"] = [3]
    written(path, [2], resume_at=2).finish("finished")
    assert (list(open_run(path)), steps_in(path), open_run(path).error) == (
        ["train"],
        [0, 1, 2],
        None,
    )
    with h5py.File(path) as file:
        assert (file.attrs["note"], file["train/loss"].attrs["units"]) == (
            "for the rebuttal",
            "nats",
        )
        assert file["train"].attrs["checked"].tolist() == [1, 2]
        assert (file["train/smoothed"][0], file["mine/weights"][0]) == (0.5, 3)


@pytest.mark.parametrize("has_job", [True, False])
def test_a_result_in_another_runs_folder_is_noticed(tmp_path, has_job):
    folder = RunFolder(tmp_path / ("renamed" if has_job else "net-seed1-bbbbbbbbbb"))
    written(folder.result, range(2), provenance={"hash": "a" * 10}).finish("finished")
    if has_job:
        write_note(folder.job, {"provenance": {"hash": "b" * 10}})
    (state,), (runs, (problem,)) = states_of([folder.result]), open_runs(tmp_path)
    assert (state.status, runs) == ("unreadable", [])
    assert "belongs to another run" in problem and problem == state.error


@pytest.mark.parametrize(("loss", "groups"), [(1.0, {"a", "b", "c"}), (2.0, {"b", "c"})])
def test_copies_with_different_metrics_are_noticed_and_joined_if_they_trained_alike(
    tmp_path, loss, groups
):
    common = ([0, 1], {"seed": 0}, {"arm": "x"})
    written(tmp_path / "one.h5", *common, ("train", "a")).finish("finished")
    written(tmp_path / "two.h5", *common, ("train", "b", "c"), loss).finish("finished")
    (arm,), (message,) = load_arms(tmp_path)
    assert [set(run) - {"train"} for run in arm.runs] == [groups]
    assert "two.h5 that differs in the metrics a, b, c" in message


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_loop_writes_and_reads_without_flock(tmp_path, monkeypatch, code):
    def unsupported(*arguments):
        raise OSError(code, os.strerror(code))

    path = tmp_path / "run.h5"
    written(path, range(2)).suspend()  # leaves a lock file, as a copied folder has
    monkeypatch.setattr(fcntl, "flock", unsupported)
    written(path, [2], resume_at=2)  # killed, and so never released
    written(path, [3], resume_at=3).finish("finished")
    assert (states_of([path])[0].status, steps_in(path)) == ("finished", [0, 1, 2, 3])


@pytest.mark.parametrize("config", [[1, 2], "text", {(1, 2): 3}, {"huge": 10**5000}], ids=range(4))
def test_a_config_that_could_not_be_read_back_is_refused(tmp_path, config):
    with pytest.raises(ValueError, match="JSON can hold"):
        RunWriter(tmp_path / "run.h5", config, {})
    assert list(tmp_path.iterdir()) == []


def test_a_large_or_odd_config_reads_back(tmp_path):
    config = {"long": "β\0\ud800" * 50_000, "deep": {"a": [{"b": None}]}, "big": 10**30}
    RunWriter(tmp_path / "run.h5", config, {}).finish("finished")
    assert open_run(tmp_path).config == config
