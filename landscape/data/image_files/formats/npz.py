"""A NumPy .npz of images and labels, under any of the usual names."""

import logging
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from landscape.data.image_files.decoded import Decoded, RawSplit, assemble
from landscape.data.image_files.files import File
from landscape.data.image_files.formats.source import SPLIT_NAMES, ImageSource, in_order_of_use
from landscape.data.image_files.options import Options
from landscape.data.memory import require_memory

log = logging.getLogger(__name__)

SPLIT = "|".join(SPLIT_NAMES)
KEY = re.compile(
    rf"(?P<before>{SPLIT})?[-_ ]?"
    r"(?:(?P<images>x|data|images?|imgs|inputs?)|y|labels?|targets?)"
    rf"[-_ ]?(?P<after>{SPLIT})?",
    re.IGNORECASE,
)


def find(files: list[File]) -> Iterator[ImageSource]:
    """Each `.npz` among `files`."""
    return (ImageSource(file.where, [file], read) for file in files if file.suffix == ".npz")


def read(source: ImageSource, options: Options) -> Decoded:
    """Decode the arrays of an `.npz`."""
    where = source.where
    with source.files[0].open() as stream:
        if not zipfile.is_zipfile(stream):
            raise ValueError("it is not an .npz file, or is cut off")
        with np.lib.npyio.NpzFile(stream, allow_pickle=False) as arrays:
            assert arrays.zip is not None
            size = sum(member.file_size for member in arrays.zip.infolist())
            require_memory(2 * size, where)  # the arrays, and their converted copies
            splits = [
                RawSplit(arrays[x], arrays[y], f"{where}[{x}]", f"{where}[{y}]")
                for x, y in in_order_of_use(_pair_keys(arrays.files, where), where)
            ]
        return assemble(splits, where, options)


def _pair_keys(keys: list[str], where: str) -> dict[str, tuple[str, str]]:
    """For each split, the keys of its images and its labels."""
    images: dict[str, list[str]] = defaultdict(list)
    labels: dict[str, list[str]] = defaultdict(list)
    others = []
    for key in keys:
        if match := KEY.fullmatch(key):
            split = (match["before"] or match["after"] or "train").lower()
            (images if match["images"] else labels)[split].append(key)
        else:
            others.append(key)
    splits = sorted({*images, *labels})
    if not splits or any(len(images[split]) != 1 or len(labels[split]) != 1 for split in splits):
        raise ValueError(
            "expected the arrays x_train and y_train, and optionally x_test and y_test; "
            f"found {', '.join(keys) or 'none'}"
        )
    if others:
        log.warning("%s: not using %s", where, ", ".join(others))
    return {split: (images[split][0], labels[split][0]) for split in splits}
