"""Reading beside a writer, and reading files that are damaged, foreign or too new."""

import re
import shutil
import signal

import h5py
import numpy as np
import pytest

from landscape.monitoring.state import states_of
from landscape.results import ResultError, RunWriter, find_results, open_run, open_runs, segments
from tests.training.bench import exit_code, forked


def begun(path, steps=3, **options):
    writer = RunWriter(path, {}, {}, **options)
    for step in range(options.get("resume_at", 0), steps):
        writer.add("train", step, {"loss": step / 2})
        writer.flush()
    return writer


@pytest.fixture
def result(tmp_path):
    begun(tmp_path / "one" / "run.h5").finish("finished")
    return tmp_path / "one" / "run.h5"


def test_an_unfinished_run_is_marked_and_has_one_writer(tmp_path):
    writer = begun(tmp_path / "run.h5")
    run = open_run(tmp_path)
    assert (run.status, run.complete, len(run["train"].step)) == ("running", False, 3)
    with pytest.raises(ResultError, match="being written"):
        RunWriter(tmp_path / "run.h5", {}, {}, resume_at=0)
    writer.suspend()
    assert open_run(tmp_path).status == "interrupted"
    with pytest.raises(FileExistsError):
        RunWriter(tmp_path / "run.h5", {}, {})


def test_a_reader_never_sees_a_gap_while_a_writer_merges_and_resumes(tmp_path):
    path = tmp_path / "run.h5"
    begun(path).finish("failed")

    def write():
        for start in range(3, 120, 3):
            begun(path, start + 3, resume_at=start).finish("failed")

    writer, longest = forked(write), 0
    while writer.is_alive():
        losses = open_run(path)["train"]["loss"]
        assert len(losses) >= longest
        longest = len(losses)
        np.testing.assert_array_equal(losses, np.arange(longest) / 2)
        assert states_of([path])[0].status in ("running", "failed")
    assert exit_code(writer) == 0


def test_a_file_cut_anywhere_is_named(result):
    whole = result.read_bytes()
    for length in np.linspace(0, len(whole) - 1, 25, dtype=int):
        result.write_bytes(whole[:length])
        with pytest.raises(ResultError, match=re.escape(f"{result} is damaged")):
            open_run(result)


@pytest.mark.parametrize("finished", [False, True])
def test_a_changed_bit_in_the_numbers_is_noticed(tmp_path, finished):
    writer = begun(tmp_path / "run.h5")
    writer.finish("finished") if finished else writer.suspend()
    path = segments.sources_of(tmp_path / "run.h5")[-1].path
    with h5py.File(path) as file:
        offset = file["train/loss"].id.get_chunk_info(0).byte_offset
    content = bytearray(path.read_bytes())
    content[offset + 3] ^= 1
    path.write_bytes(content)
    with pytest.raises(ResultError, match="damaged"):
        open_run(tmp_path)


def test_zeroed_text_does_not_hang_the_reader(result):
    content = bytearray(result.read_bytes())
    heap = content.index(b"GCOL")
    content[heap + 16 : heap + 32] = bytes(16)
    result.write_bytes(content)

    def read():
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        with pytest.raises(ResultError, match="damaged"):
            open_run(result)

    assert exit_code(forked(read)) == 0


def test_a_missing_segment_is_noticed(tmp_path):
    begun(tmp_path / "run.h5").suspend()
    (tmp_path / "run.h5.parts" / "000002.h5").unlink()
    with pytest.raises(ResultError, match="a segment is missing"):
        open_run(tmp_path)


def test_a_newer_format_is_refused_by_name_and_never_overwritten(result):
    with h5py.File(result, "r+") as file:
        file.attrs["format_version"] = 2
    for use in (open_run, lambda path: RunWriter(path, {}, {}, resume_at=0)):
        with pytest.raises(ResultError, match=re.escape(f"{result} has format version 2")):
            use(result)


def test_a_file_cannot_send_its_reader_to_another(result, tmp_path):
    shutil.copy(result, tmp_path / "private.h5")
    with h5py.File(result, "r+") as file:
        del file["train"]
        file["train"] = h5py.ExternalLink(str(tmp_path / "private.h5"), "train")
    with pytest.raises(ResultError, match="is a link"):
        open_run(result)
    assert "is a link" in states_of([result])[0].error


def test_one_damaged_file_does_not_hide_the_rest(result, tmp_path):
    (tmp_path / "run.h5").write_text("not HDF5")
    h5py.File(tmp_path / "weights.h5", "w").close()
    runs, (problem,) = open_runs(tmp_path)
    assert [run.path for run in runs] == [result]
    assert problem.startswith(f"{tmp_path / 'run.h5'} is damaged")


def test_links_are_followed_but_count_no_run_twice(result, tmp_path):
    (tmp_path / "latest").symlink_to("one")
    (tmp_path / "one" / "loop").symlink_to("..")
    (tmp_path / "one" / "best.h5").symlink_to("run.h5")
    assert find_results(tmp_path) == [result]
    (tmp_path / "chosen").mkdir()
    (tmp_path / "chosen" / "first").symlink_to("../one")
    assert find_results(tmp_path / "chosen") == [tmp_path / "chosen" / "first" / "run.h5"]
