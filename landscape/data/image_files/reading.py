"""From a path to decoded images: find the one data set there, and decode it once."""

import logging
import re
from functools import partial
from pathlib import Path

from landscape.data.image_files.cache import decode_once, entries_folder
from landscape.data.image_files.decoded import Decoded
from landscape.data.image_files.files import (
    ARCHIVE_ENDINGS,
    File,
    list_archive,
    list_path,
)
from landscape.data.image_files.formats import cifar, class_folders, idx, npz
from landscape.data.image_files.formats.source import ImageSource
from landscape.data.image_files.options import Options
from landscape.errors import InputError, read_errors

log = logging.getLogger(__name__)

FORMATS = (cifar, idx, npz, class_folders)
EXPECTED = (
    "data.path takes an .npz, or a folder, zip or tar archive that holds "
    "CIFAR batches, IDX files, or images in two or more class folders"
)


def read_images(path: Path, options: Options, hint: str = "") -> Decoded:
    """Where a folder holds several data sets, the pattern `hint` picks one by its name."""
    with read_errors(path):
        path.stat()
        if path.is_file() and not path.name.lower().endswith((".npz", *ARCHIVE_ENDINGS)):
            raise InputError(f"{path}: this file is not a data set by itself; {EXPECTED}")
        source = _choose(list_path(path, skip=entries_folder()), str(path), hint)
        request = f"{Path(source.where).resolve()} {options}"
        files = [Path(file.where) for file in source.files]
        return decode_once(request, files, partial(_decode, source, options))


def _decode(source: ImageSource, options: Options) -> Decoded:
    log.info("Decoding %s", source.where)
    return source.read(options)


def _choose(files: list[File], where: str, hint: str = "") -> ImageSource:
    unpacked = [source for form in FORMATS for source in form.find(files)]
    archives = [file for file in files if file.name.endswith(ARCHIVE_ENDINGS)]
    packed = [ImageSource(file.where, [file], _read_archive) for file in archives]

    def hinted(source: ImageSource) -> bool:
        return bool(re.search(hint, source.where.removeprefix(where) + source.kind, re.IGNORECASE))

    # An archive usually lies beside what was unpacked from it.
    sources = [*filter(hinted, unpacked)] or [*filter(hinted, packed)] or unpacked or packed
    if not sources:
        raise InputError(f"{where}: found no data set; {EXPECTED}")
    if len(sources) > 1:
        found = ", ".join(source.where for source in sources[:5])
        raise InputError(
            f"{where}: holds {len(sources)} data sets ({found}); point data.path at one alone"
        )
    return sources[0]


def _read_archive(source: ImageSource, options: Options) -> Decoded:
    with list_archive(source.files[0]) as files:
        return _choose(files, source.where).read(options)
