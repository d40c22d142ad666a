"""Small data sets, written in each format from its published description."""

import gzip
import pickle
import shutil
import struct
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from landscape.data import images
from landscape.errors import InputError


class Arrays(NamedTuple):
    x_train: np.ndarray  # N × H × W × C
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    def splits(self, test="test"):
        return [("train", self.x_train, self.y_train), (test, self.x_test, self.y_test)]


def arrays(shape=(6, 5, 3), classes=3, each=4, seed=0):
    """Sorted by class, as class folders are."""
    random = np.random.default_rng(seed)
    x_train = random.integers(256, size=(classes * each, *shape), dtype=np.uint8)
    x_test = random.integers(256, size=(classes, *shape), dtype=np.uint8)
    return Arrays(x_train, np.arange(classes).repeat(each), x_test, np.arange(classes))


def assert_holds(dataset, data):
    for split, (_, x, y) in zip((dataset.train, dataset.test), data.splits(), strict=True):
        np.testing.assert_array_equal(split.inputs.numpy(), x.transpose(0, 3, 1, 2), strict=True)
        np.testing.assert_array_equal(split.targets.numpy(), y, strict=True)


def refusal(path, load=images, **options):
    with pytest.raises(InputError) as caught:
        load(path, **options)
    return str(caught.value)


def write_npz(folder, data=None, /, **changes):
    np.savez(folder / "data.npz", **(data._asdict() if data else {}) | changes)
    return folder / "data.npz"


def write_folders(root, data, names=("ant", "bee", "cat"), test="test", suffix=".png"):
    for split, x, y in data.splits(test):
        for i, (image, label) in enumerate(zip(x, y, strict=True)):
            folder = root / split / names[label]
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.squeeze()).save(folder / f"{i}{suffix}")
    return root


def write_idx(root, data, suffix=""):
    root.mkdir(parents=True, exist_ok=True)
    for split, x, y in data.splits("t10k"):
        for part, array in (("images", x[..., 0]), ("labels", y.astype(np.uint8))):
            content = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            content += array.tobytes()
            file = root / f"{split}-{part}-idx{array.ndim}-ubyte{suffix}"
            file.write_bytes(gzip.compress(content) if suffix else content)
    return root


def cifar_arrays(classes=10):
    return arrays((32, 32, 3), classes, each=2)


def write_cifar(root, data, form):
    """`form` is "binary", "python2" (as published), or a Python 3 pickle protocol."""
    ten = data.y_train.max() < 10
    train = [f"data_batch_{i}" for i in range(1, 6)] if ten else ["train"]
    xs = [*np.split(data.x_train, len(train)), data.x_test]
    ys = [*np.split(data.y_train, len(train)), data.y_test]
    root.mkdir(parents=True, exist_ok=True)
    for name, x, y in zip([*train, "test_batch" if ten else "test"], xs, ys, strict=True):
        rows = np.hstack([x[..., colour].reshape(len(x), -1) for colour in range(3)])
        key = "labels" if ten else "fine_labels"
        if form == "binary":
            labels = [y] if ten else [y // 5, y]
            records = np.column_stack([*labels, rows]).astype(np.uint8)
            (root / f"{name}.bin").write_bytes(records.tobytes())
        elif form == "python2":
            (root / name).write_bytes(python2_pickle(rows, key, y))
        else:
            (root / name).write_bytes(pickle.dumps({"data": rows, key: list(y)}, form))
    return root


def python2_pickle(rows, key, labels):
    """Opcode by opcode, because Python 3 cannot write Python 2's strings."""

    def string(content):
        return b"T" + struct.pack("<i", len(content)) + content

    def integers(*values):
        return b"".join(b"J" + struct.pack("<i", value) for value in values)

    dtype = b"cnumpy\ndtype\n(" + string(b"u1") + integers(0, 1) + b"tR"
    dtype += b"(" + integers(3) + string(b"|") + b"NNN" + integers(-1, -1, 0) + b"tb"
    array = b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n"
    array += b"(" + integers(0) + b"t" + string(b"b") + b"tR"
    array += b"(" + integers(1) + b"(" + integers(*rows.shape) + b"t" + dtype
    array += b"\x89" + string(rows.tobytes()) + b"tb"
    items = string(b"data") + array + string(key.encode()) + b"(" + integers(*labels) + b"l"
    return b"\x80\x02(" + items + b"d."


def pack(folder, form):
    """Replace the folder by an archive beside it, in one of shutil's formats."""
    archive = shutil.make_archive(folder, form, folder.parent, folder.name)
    shutil.rmtree(folder)
    return type(folder)(archive)


def flip_byte(file, position):
    content = bytearray(file.read_bytes())
    content[position] ^= 0xFF
    file.write_bytes(content)
