import os
import pickle

import numpy as np
import pytest

from landscape.data import images
from tests.data.writers import (
    arrays,
    assert_holds,
    cifar_arrays,
    flip_byte,
    pack,
    refusal,
    write_cifar,
    write_idx,
)

GREY = arrays((6, 5, 1))


@pytest.mark.parametrize("classes", [10, 100])
@pytest.mark.parametrize("form", ["binary", "python2", 2, 4, 5])
@pytest.mark.parametrize("packing", [None, "gztar"])
def test_cifar(tmp_path, classes, form, packing):
    data = cifar_arrays(classes)
    folder = write_cifar(tmp_path / "batches", data, form)
    dataset = images(pack(folder, packing) if packing else folder)
    assert_holds(dataset, data)
    assert dataset.outputs == classes


@pytest.mark.parametrize(
    ("form", "spoil", "cause"),
    [
        ("binary", lambda file: file.unlink(), "lack data_batch_3.bin"),
        ("binary", lambda file: os.truncate(file, 5000), "not whole records of 3,073"),
        ("binary", lambda file: flip_byte(file, 0), "the label 251 is outside 0 to 9"),
        ("python2", lambda file: os.truncate(file, 5000), "truncated"),
        ("python2", lambda file: file.write_bytes(pickle.dumps({"labels": []})), "named data"),
        ("python2", lambda file: file.write_bytes(pickle.dumps(np.array([None]))), "not admitted"),
    ],
)
def test_a_damaged_cifar_batch_is_named(tmp_path, form, spoil, cause):
    spoil(next(write_cifar(tmp_path, cifar_arrays(), form).glob("data_batch_3*")))
    message = refusal(tmp_path)
    assert "data_batch_3" in message
    assert cause in message


def test_a_pickle_cannot_call_functions(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (write_cifar(tmp_path, cifar_arrays(), 4) / "test_batch").write_bytes(
        pickle.dumps(MakesFolder())
    )
    assert "mkdir; only arrays are admitted" in refusal(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_idx(tmp_path, suffix, packing):
    folder = write_idx(tmp_path / "raw", GREY, suffix)
    assert_holds(images(pack(folder, packing) if packing else folder), GREY)


@pytest.mark.parametrize(
    "rename", [str.upper, "{}.gz".format, "qmnist-{}".format, lambda n: n.replace("-idx", ".idx")]
)
def test_idx_under_other_names(tmp_path, rename):
    for file in list(write_idx(tmp_path, GREY).iterdir()):
        file.rename(tmp_path / rename(file.name))
    assert_holds(images(tmp_path), GREY)


@pytest.mark.parametrize(
    ("suffix", "spoil", "cause"),
    [
        ("", lambda file: os.truncate(file, 50), "cut off before the 90 bytes"),
        ("", lambda file: os.truncate(file, 500), "goes on after"),
        ("", lambda file: file.write_text("<html>"), "does not begin like an IDX file"),
        (".gz", lambda file: flip_byte(file, -8), "CRC"),
    ],
)
def test_a_damaged_idx_file_is_named(tmp_path, suffix, spoil, cause):
    spoil(write_idx(tmp_path, GREY, suffix) / f"t10k-images-idx3-ubyte{suffix}")
    message = refusal(tmp_path)
    assert "t10k-images" in message
    assert cause in message


def test_idx_files_come_in_pairs(tmp_path):
    (write_idx(tmp_path, GREY) / "t10k-labels-idx1-ubyte").unlink()
    assert "t10k-images-idx3-ubyte: its labels file is missing" in refusal(tmp_path)
