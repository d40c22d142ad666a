import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from landscape.data import images
from landscape.data.image_files.formats.source import ImageSource
from tests.data.writers import arrays, assert_holds, flip_byte, write_folders, write_npz

DATA = arrays()


@pytest.fixture
def decodes(monkeypatch):
    calls, read = [], ImageSource.read

    def counted(source, options):
        calls.append(source.where)
        time.sleep(0.05)  # lets parallel jobs overlap, and the file system's clock tick
        return read(source, options)

    monkeypatch.setattr(ImageSource, "read", counted)
    return calls


def test_the_second_load_decodes_nothing_and_gives_the_same(tmp_path, decodes):
    root = write_folders(tmp_path, DATA, suffix=".jpg")
    first, second = images(root), images(root)
    assert len(decodes) == 1
    for field in ("name", "fingerprint", "pixels", "task"):
        assert getattr(first, field) == getattr(second, field)
    assert first.test.inputs.equal(second.test.inputs)


def test_parallel_jobs_decode_once(tmp_path, decodes):
    with ThreadPoolExecutor(4) as pool:  # each thread takes its own lock, as a process would
        for dataset in pool.map(images, [write_npz(tmp_path, DATA)] * 4):
            assert_holds(dataset, DATA)
    assert len(decodes) == 1


def test_a_change_that_keeps_size_and_date_is_noticed(tmp_path, cache, decodes):
    file = write_npz(tmp_path, DATA)
    images(file)
    before = file.stat()
    write_npz(tmp_path, arrays(seed=1))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_holds(images(file), arrays(seed=1))
    assert len(list(cache.rglob("*.arrays"))) == 1  # replaced, not piled up


def test_moved_and_removed_images_are_noticed(tmp_path):
    root = write_folders(tmp_path, DATA)
    images(root)
    (root / "train/ant/0.png").rename(root / "train/bee/0.png")
    assert images(root).train.targets.bincount().tolist() == [3, 5, 4]
    (root / "train/cat/8.png").unlink()
    assert images(root).train.targets.bincount().tolist() == [3, 5, 3]


def test_a_damaged_entry_is_decoded_again(tmp_path, cache, decodes):
    images(write_npz(tmp_path, DATA))
    (entry,) = cache.rglob("*.arrays")
    flip_byte(entry, entry.read_bytes().index(DATA.x_train.tobytes()) + 10)
    assert_holds(images(tmp_path), DATA)
    assert len(decodes) == 2


def test_a_cache_inside_the_data_folder_is_not_data(tmp_path, monkeypatch, decodes):
    monkeypatch.setenv("LANDSCAPE_CACHE", str(tmp_path / "cache"))
    train = write_folders(tmp_path, DATA) / "train"
    assert images(tmp_path).fingerprint == images(tmp_path).fingerprint
    monkeypatch.setenv("LANDSCAPE_CACHE", str(train / "cache"))
    assert images(train).fingerprint == images(train).fingerprint
    assert len(decodes) == 2


def test_an_unwritable_cache_only_warns(tmp_path, monkeypatch, caplog):
    file = write_npz(tmp_path, DATA)
    monkeypatch.setenv("LANDSCAPE_CACHE", str(file / "below a file"))
    assert_holds(images(file), DATA)
    assert "LANDSCAPE_CACHE" in caplog.text
