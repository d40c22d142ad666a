"""IDX files, as MNIST and Fashion-MNIST are published, gzipped or not."""

import gzip
import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from landscape.data.image_files.decoded import Decoded, RawSplit, assemble
from landscape.data.image_files.files import File
from landscape.data.image_files.formats.source import SPLIT_NAMES, ImageSource, in_order_of_use
from landscape.data.image_files.options import Options
from landscape.data.memory import require_memory
from landscape.errors import InputError

NAME = re.compile(
    rf"(?P<prefix>.*?)(?P<split>{'|'.join(SPLIT_NAMES)})[-_.](?P<part>images|labels)"
    r"[-_.]idx\d[-_.]ubyte(\.gz)?"
)
TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def find(files: list[File]) -> Iterator[ImageSource]:
    """Each set of IDX files among `files`."""
    sets = defaultdict(list)
    for file in files:
        if match := NAME.fullmatch(file.name):
            sets[f"{file.folder}/{match['prefix']}".rstrip("/")].append(file)
    return (ImageSource(where, members, read) for where, members in sets.items())


def read(source: ImageSource, options: Options) -> Decoded:
    """Decode a set of IDX files."""
    splits: dict[str, dict[str, File]] = defaultdict(dict)
    # torchvision keeps each file both ways; the unpacked one is what it reads.
    for file in sorted(source.files, key=lambda file: file.suffix == ".gz"):
        if match := NAME.fullmatch(file.name):
            splits[match["split"]].setdefault(match["part"], file)
    chosen = in_order_of_use(splits, source.where)
    return assemble([_read_split(parts) for parts in chosen], source.where, options)


def _read_split(parts: dict[str, File]) -> RawSplit:
    if len(parts) == 1:
        ((part, file),) = parts.items()
        missing = "labels" if part == "images" else "images"
        raise InputError(f"{file.where}: its {missing} file is missing")
    images, labels = parts["images"], parts["labels"]
    return RawSplit(read_array(images), read_array(labels), images.where, labels.where)


def read_array(file: File) -> np.ndarray:
    """The array in one IDX file, gzipped or not."""
    with file.open() as raw:
        gzipped = raw.read(2) == b"\x1f\x8b"  # browsers unpack a download and keep its .gz
        raw.seek(0)
        stream = gzip.GzipFile(fileobj=raw) if gzipped else raw
        magic = stream.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in TYPES:
            raise ValueError("it does not begin like an IDX file")
        shape = struct.unpack(f">{magic[3]}I", stream.read(4 * magic[3]))
        dtype = np.dtype(TYPES[magic[2]])
        size = math.prod(shape) * dtype.itemsize
        require_memory(2 * size, file.where)  # the bytes, and the array made from them
        content = stream.read(size + 1)
        if len(content) != size:
            problem = "is cut off before" if len(content) < size else "goes on after"
            raise ValueError(f"it {problem} the {size:,} bytes that its header announces")
        return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="))
