"""Image files as `<class>/<image>`, or as `<split>/<class>/<image>`, at any depth in the class."""

import logging
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import PurePosixPath

import numpy as np

from landscape.data.image_files.decoded import Decoded, RawSplit, assemble
from landscape.data.image_files.files import ARCHIVE_ENDINGS, File
from landscape.data.image_files.formats.pictures import SUFFIXES, read_pictures
from landscape.data.image_files.formats.source import (
    SPLIT_NAMES,
    ImageSource,
    in_order_of_use,
    split_named,
)
from landscape.data.image_files.labels import natural_order
from landscape.data.image_files.options import Options
from landscape.errors import InputError

log = logging.getLogger(__name__)

NOTES = (".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".yaml", ".xmp", "readme", "license")
LAYOUT = "images belong in <class>/ folders, or in train/<class>/ and test/<class>/"


def find(files: list[File]) -> Iterator[ImageSource]:
    """Each tree of class folders among `files`."""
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
    """Decode a tree of class folders."""
    labels_of = _split(source)
    splits = [sorted(labels, key=partial(_position, labels)) for labels in labels_of]
    classes = set(labels_of[0].values())
    for file, label in (pair for labels in labels_of[1:] for pair in labels.items()):
        if label not in classes:
            raise InputError(f"{file.folder}: no training folder has this class's name")

    rows = {file: row for row, file in enumerate(file for files in splits for file in files)}
    in_stored_order = {file: rows[file] for file in source.files if file in rows}
    images, jpeg = read_pictures(in_stored_order, source.where, options)
    labels = np.array(
        [own[file] for own, files in zip(labels_of, splits, strict=True) for file in files]
    )
    spans = [slice(*ends) for ends in pairwise(accumulate(map(len, splits), initial=0))]
    raw = [RawSplit(images[span], labels[span], source.where, source.where) for span in spans]
    return assemble(raw, source.where, replace(options, channels="last"), jpeg=jpeg)


def _may_be_an_example(file: File, root_depth: int) -> bool:
    """Unknown files in a class folder count, so that a format we cannot read is not left out."""
    folders = file.parts[root_depth:-1]
    in_class_folder = bool(folders) and folders[-1].lower() not in SPLIT_NAMES
    return file.suffix in SUFFIXES or (
        in_class_folder and not file.name.endswith(NOTES + ARCHIVE_ENDINGS)
    )


def _split(source: ImageSource) -> list[dict[File, str]]:
    """For each split, its files' classes."""
    tops = defaultdict(list)
    for file in source.files:
        tops[file.parts[0]].append(file)
    if any(top.lower() in SPLIT_NAMES for top in tops):
        for top, files in tops.items():
            if top.lower() not in SPLIT_NAMES and any(file.suffix in SUFFIXES for file in files):
                raise InputError(f"{source.where}/{top}: this is in no split; {LAYOUT}")
        splits, depth = _labelled(in_order_of_use(tops, source.where), source.where), 1
    else:
        splits, depth = [source.files], 0
    for file in (file for files in splits for file in files):
        below_class = file.parts[depth + 1 : -1]
        if len(file.parts) < depth + 2 or any(name.lower() in SPLIT_NAMES for name in below_class):
            raise InputError(f"{file.where}: its class is unclear; {LAYOUT}")
        if file.suffix not in SUFFIXES:
            raise InputError(f"{file.where}: not a known kind of image; convert or remove it")
    if depth == 0:
        _check_no_splits(list(tops), source.where)
    return [{file: file.parts[depth] for file in files} for files in splits]


def _labelled(splits: list[list[File]], where: str) -> list[list[File]]:
    """Without a held-out split that has no class folders, if the other one has."""
    train, *held_out = splits
    classes = {file.parts[1] for file in train}

    def has_labels(files: list[File]) -> bool:
        folders = {file.parts[1] for file in files if len(file.parts) > 2}
        return len(folders) > 1 or not folders.isdisjoint(classes)

    if not (labelled := list(filter(has_labels, held_out))):
        return splits
    for files in (files for files in held_out if files not in labelled):
        log.warning("%s/%s has no class folders, and is not used", where, files[0].parts[0])
    return [train, *labelled]


def _check_no_splits(folders: list[str], where: str) -> None:
    """`train_images` and `test_images` are no classes. `bullet_train` among many others is one."""
    splits = {folder: split for folder in folders if (split := split_named(folder))}
    if len(set(splits.values())) > 1 and 2 * len(splits) > len(folders):
        raise InputError(f"{where}: {' and '.join(splits)} are splits with no classes; {LAYOUT}")


def _position(classes: dict[File, str], file: File) -> tuple[object, ...]:
    """By class, by folder and then by name, whatever the extension."""
    stem = file.parts[-1].rpartition(".")[0]
    names = (classes[file], *file.parts[:-1])
    return list(map(natural_order, names)), natural_order(stem), file.parts[-1]
