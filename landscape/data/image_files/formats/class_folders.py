"""Image files as `<class>/<image>`, or as `<split>/<class>/<image>`."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from landscape.data.image_files.decoded import Decoded, RawSplit, assemble
from landscape.data.image_files.files import ARCHIVE_ENDINGS, File
from landscape.data.image_files.formats.pictures import SUFFIXES, read_pictures
from landscape.data.image_files.formats.source import (
    SPLIT_NAMES,
    ImageSource,
    split_named,
    train_and_test,
)
from landscape.data.image_files.labels import natural_order
from landscape.data.image_files.options import Options
from landscape.errors import InputError

NOTES = (".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".yaml", ".xmp", "readme", "license")
LAYOUT = "images belong in <class>/ folders, or in train/<class>/ and test/<class>/"


def find(files: list[File]) -> Iterator[ImageSource]:
    folders = {file.parts[:-1] for file in files if file.suffix in SUFFIXES}
    if len(folders) < 2:
        return
    root = PurePosixPath(posixpath.commonpath(["/".join(folder) for folder in folders])).parts
    members = [
        replace(file, parts=file.parts[len(root) :])
        for file in files
        if file.parts[: len(root)] == root and _may_be_an_example(file, len(root))
    ]
    yield ImageSource(members[0].where.rsplit("/", len(members[0].parts))[0], members, read)


def read(source: ImageSource, options: Options) -> Decoded:
    splits = [sorted(files, key=_position) for files in _split(source)]
    classes = set(map(_class, splits[0]))
    if unknown := next((file for file in splits[-1] if _class(file) not in classes), None):
        raise InputError(f"{unknown.folder}: no training folder has this class's name")

    rows = {file: row for row, file in enumerate(file for files in splits for file in files)}
    in_stored_order = {file: rows[file] for file in source.files if file in rows}
    images, jpeg = read_pictures(in_stored_order, source.where, options)
    labels = np.array([_class(file) for file in rows])
    spans = [slice(len(splits[0])), slice(len(splits[0]), None)][: len(splits)]
    raw = [RawSplit(images[span], labels[span], source.where, source.where) for span in spans]
    return assemble(raw, source.where, replace(options, channels="last"), jpeg=jpeg)


def _may_be_an_example(file: File, root_depth: int) -> bool:
    """Unknown files in a class folder count, so that a format we cannot read is not left out."""
    folders = file.parts[root_depth:-1]
    in_class_folder = bool(folders) and folders[-1].lower() not in SPLIT_NAMES
    return file.suffix in SUFFIXES or (
        in_class_folder and not file.name.endswith(NOTES + ARCHIVE_ENDINGS)
    )


def _split(source: ImageSource) -> list[list[File]]:
    tops = defaultdict(list)
    for file in source.files:
        tops[file.parts[0]].append(file)
    if any(top.lower() in SPLIT_NAMES for top in tops):
        for top, files in tops.items():
            if top.lower() not in SPLIT_NAMES and any(file.suffix in SUFFIXES for file in files):
                raise InputError(f"{source.where}/{top}: this is in no split; {LAYOUT}")
        splits, depth = train_and_test(tops, source.where), 3
    else:
        splits, depth = [source.files], 2
    for file in (file for files in splits for file in files):
        if len(file.parts) != depth:
            raise InputError(f"{file.where}: its class is unclear; {LAYOUT}")
        if file.suffix not in SUFFIXES:
            raise InputError(f"{file.where}: not a known kind of image; convert or remove it")
    if depth == 2:
        _check_no_splits(list(tops), source.where)
    return splits


def _check_no_splits(folders: list[str], where: str) -> None:
    """`train_images` and `test_images` are no classes. `bullet_train` among many others is one."""
    splits = {folder: split for folder in folders if (split := split_named(folder))}
    if len(set(splits.values())) > 1 and 2 * len(splits) > len(folders):
        raise InputError(f"{where}: {' and '.join(splits)} are splits with no classes; {LAYOUT}")


def _class(file: File) -> str:
    return file.parts[-2]


def _position(file: File) -> tuple[object, ...]:
    """By class and then by name, whatever the extension."""
    stem = file.parts[-1].rpartition(".")[0]
    return natural_order(_class(file)), natural_order(stem), file.parts[-1]
