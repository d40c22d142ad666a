"""Bringing labels to one form: class numbers from 0."""

import re

import numpy as np

from landscape.errors import InputError


def as_labels(array: np.ndarray, where: str) -> np.ndarray:
    """One whole number or name per image, from a vector, a column or one-hot rows."""
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        array = array.argmax(axis=1)
    if array.ndim != 1:
        raise InputError(f"{where}: expected one label per image, found the shape {array.shape}")
    if array.dtype.kind in "SU":
        return np.char.decode(array) if array.dtype.kind == "S" else array
    odd = array[~np.isfinite(array) | (array != np.floor(array))]
    if odd.size:
        raise InputError(f"{where}: labels are whole numbers or names, and {odd[0]} is neither")
    if (array < 0).any() and not np.isin(array, (-1, 1)).all():
        raise InputError(
            f"{where}: the label {array.min()} may be a class or may mean unlabelled; "
            "renumber or remove those examples"
        )
    return array.astype(np.int64)


def number_classes(splits: list[np.ndarray], where: str) -> list[np.ndarray]:
    """Each label's rank among the labels of the first split, so 1 to 10 become 0 to 9."""
    classes = np.unique(splits[0]).tolist()
    if len(classes) < 2:
        raise InputError(f"{where}: every training image has the label {classes[0]}")
    if splits[0].dtype.kind == "U":
        classes.sort(key=natural_order)
    numbers = {label: number for number, label in enumerate(classes)}
    if unknown := {label for split in splits[1:] for label in split.tolist()} - numbers.keys():
        raise InputError(f"{where}: no training image has the test label {min(unknown)!r}")
    return [np.array([numbers[label] for label in split.tolist()], np.int64) for split in splits]


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10, and a before B."""
    pieces = re.split(r"(\d+)", name.casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], name
