import os
import struct
import tarfile

import pytest

from landscape.data import images, memory
from tests.data.writers import (
    arrays,
    assert_holds,
    flip_byte,
    pack,
    refusal,
    write_folders,
    write_idx,
    write_npz,
)


def test_paths_that_hold_no_data(tmp_path):
    assert f"{tmp_path}/absent: No such file" in refusal(tmp_path / "absent")
    assert f"{tmp_path}: found no data set" in refusal(tmp_path)
    assert "data.path must name" in refusal(None)
    lone = write_idx(tmp_path, arrays()) / "train-images-idx3-ubyte"
    assert "not a data set by itself" in refusal(lone)


def test_a_stray_file_named_test_is_not_cifar(tmp_path):
    (write_idx(tmp_path, arrays((6, 5, 1))) / "test").write_text("#!/bin/sh")
    assert_holds(images(tmp_path), arrays((6, 5, 1)))


def test_nothing_is_written_beside_the_data(tmp_path):
    archive = pack(write_folders(tmp_path / "data", arrays()), "gztar")
    before = tmp_path.stat().st_mtime_ns
    assert_holds(images(tmp_path), arrays())
    assert (list(tmp_path.iterdir()), tmp_path.stat().st_mtime_ns) == ([archive], before)


@pytest.mark.parametrize("form", ["zip", "gztar", "xztar", "npz"])
def test_a_cut_off_file_is_refused(tmp_path, form):
    if form == "npz":
        file = write_npz(tmp_path, arrays())
    else:
        file = pack(write_folders(tmp_path / "data", arrays()), form)
    os.truncate(file, file.stat().st_size * 9 // 10)
    assert f"cannot read {file}" in refusal(file)


@pytest.mark.parametrize("spoil", [os.truncate, flip_byte])
def test_a_tar_that_seems_to_end_early_is_refused(tmp_path, spoil):
    file = pack(write_folders(tmp_path / "data", arrays()), "tar")
    with tarfile.open(file) as archive:
        last = archive.getmembers()[-1]
    spoil(file, last.offset)
    assert "cut off or damaged" in refusal(file)


def test_the_checksum_of_a_compressed_tar_is_verified(tmp_path):
    file = pack(write_folders(tmp_path / "data", arrays()), "gztar")
    flip_byte(file, -8)
    assert "CRC" in refusal(file)


def test_too_much_data_is_refused_from_its_header(tmp_path):
    header = struct.pack(">4I", 0x803, 10**9, 1000, 1000)
    (write_idx(tmp_path, arrays()) / "train-images-idx3-ubyte").write_bytes(header)
    assert "train-images-idx3-ubyte: needs 2,000,000.0 GB of memory" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("membership", "limit_file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_jobs_memory_limit_counts(tmp_path, monkeypatch, membership, limit_file):
    (tmp_path / "cgroup").write_text(membership)
    (tmp_path / limit_file).parent.mkdir(parents=True)
    (tmp_path / limit_file).write_text("1000000\n")
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    message = refusal(write_folders(tmp_path / "data", arrays()), size=1000)
    assert "15 images of 1000×1000" in message
    assert "needs 45.0 MB" in message
