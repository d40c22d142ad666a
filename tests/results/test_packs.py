"""Packs make an unfinished run quick to open, and never change what it holds."""

import pytest

from landscape.results import RunWriter, hdf5, open_run, packs, segments


@pytest.fixture(autouse=True)
def small_packs(monkeypatch):
    monkeypatch.setattr(packs, "_FACTOR", 3)


def write(path, steps, value, resume_at=None):
    writer = RunWriter(path, {}, {}, resume_at=resume_at)
    for step in steps:
        writer.add("train", step, {"value": value})
        writer.flush()
    writer.suspend()


def rows(path):
    table = open_run(path)["train"]
    return list(zip(table["step"].tolist(), table["value"].tolist(), strict=True))


def test_resumes_cut_the_same_rows_with_and_without_packs(tmp_path, monkeypatch):
    path = tmp_path / "run.h5"
    write(path, range(12), 0)
    write(path, range(4, 20), 1, resume_at=4)
    write(path, range(7, 9), 2.5, resume_at=7)
    expected = [(step, 0 if step < 4 else 1 if step < 7 else 2.5) for step in range(9)]
    opened, original = [], hdf5.opened
    monkeypatch.setattr(hdf5, "opened", lambda file: opened.append(file) or original(file))
    assert rows(path) == expected
    assert len(segments.sources_of(path)) == 33 and len(opened) == 4  # 27 + 3 + 3, and the header
    for pack in segments.packs_in(segments.folder_of(path)).values():
        pack.unlink()
    assert rows(path) == expected


def test_a_pack_does_not_outlive_segments_that_were_deleted(tmp_path):
    path = tmp_path / "run.h5"
    write(path, range(8), 0)
    for source in segments.sources_of(path)[5:]:
        source.path.unlink()
    assert rows(path) == [(step, 0) for step in range(4)]
    write(path, range(4, 8), 1, resume_at=4)
    assert rows(path) == [(step, step >= 4) for step in range(8)]
