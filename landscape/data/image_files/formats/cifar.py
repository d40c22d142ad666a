"""CIFAR-10 and CIFAR-100, in binary and in Python form."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from io import SEEK_END
from typing import IO

import numpy as np

from landscape.data.image_files.decoded import Decoded, RawSplit, assemble
from landscape.data.image_files.files import File
from landscape.data.image_files.formats.pickles import load_arrays
from landscape.data.image_files.formats.source import ImageSource
from landscape.data.image_files.options import Options
from landscape.data.memory import require_memory
from landscape.errors import InputError

IMAGE_BYTES = 3 * 32 * 32


@dataclass(frozen=True)
class Layout:
    """The files and fields of one version of CIFAR."""

    classes: int
    train: tuple[str, ...]
    test: str
    label_key: str  # in the Python form
    label_bytes: int  # in the binary form, where the last one is the fine label


LAYOUTS = (
    Layout(10, tuple(f"data_batch_{i}" for i in range(1, 6)), "test_batch", "labels", 1),
    Layout(100, ("train",), "test", "fine_labels", 2),
)


def find(files: list[File]) -> Iterator[ImageSource]:
    """Each set of CIFAR batches among `files`."""
    for layout in LAYOUTS:
        for suffix in ("", ".bin"):
            names = [stem + suffix for stem in (*layout.train, layout.test)]
            folders = defaultdict(list)
            for file in files:
                if file.name in names:
                    folders[file.folder].append(file)
            for folder, members in folders.items():
                # A lone file called test or train.bin could be anything.
                if len(members) > 1 or "cifar" in folder.rpartition("/")[2].lower():
                    reader = partial(read, layout, names)
                    yield ImageSource(folder, members, reader, kind=f"cifar{layout.classes}")


def read(layout: Layout, names: list[str], source: ImageSource, options: Options) -> Decoded:
    """Decode the CIFAR batches with these `names`."""
    if missing := sorted(set(names) - {file.name for file in source.files}):
        raise InputError(f"{source.where}: the CIFAR files lack {', '.join(missing)}")
    batches = {file.name: _read_batch(file, layout, len(names)) for file in source.files}
    splits = []
    for split in (names[:-1], names[-1:]):
        images, labels = map(np.concatenate, zip(*map(batches.pop, split), strict=True))
        splits.append(RawSplit(images, labels, source.where, source.where))
    return assemble(splits, source.where, replace(options, channels="first"), layout.classes)


def _read_batch(file: File, layout: Layout, count: int) -> tuple[np.ndarray, np.ndarray]:
    with file.open() as stream:
        # All `count` batches are held, and copied once.
        require_memory(2 * count * stream.seek(0, SEEK_END), file.folder)
        stream.seek(0)
        rows, labels = (_binary if file.suffix == ".bin" else _pickled)(stream, layout)
        if rows.dtype != np.uint8 or labels.ndim != 1 or rows.shape != (len(labels), IMAGE_BYTES):
            raise ValueError(
                f"expected a label for each row of {IMAGE_BYTES:,} bytes, found {labels.size:,} "
                f"labels and {rows.dtype} data of shape {rows.shape}"
            )
        if (odd := labels[~np.isin(labels, range(layout.classes))]).size:
            raise ValueError(f"the label {odd[0]} is outside 0 to {layout.classes - 1}")
        return rows.reshape(-1, 3, 32, 32), labels


def _binary(stream: IO[bytes], layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    content = np.frombuffer(stream.read(), np.uint8)
    record = layout.label_bytes + IMAGE_BYTES
    if content.size == 0 or content.size % record:
        raise ValueError(
            f"its {content.size:,} bytes are not whole records of {record:,}; is it cut off?"
        )
    records = content.reshape(-1, record)
    return records[:, layout.label_bytes :], records[:, layout.label_bytes - 1]


def _pickled(stream: IO[bytes], layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    content = load_arrays(stream)
    if missing := {"data", layout.label_key} - content.keys():
        raise ValueError(f"it has no entry named {min(missing)}")
    return np.asarray(content["data"]), np.asarray(content[layout.label_key])
