"""Labelled images in the one form that every file format is decoded to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from landscape.data.dataset import Dataset, PixelStatistics, Split, fingerprint
from landscape.data.image_files import pixels
from landscape.data.image_files.labels import as_labels, number_classes
from landscape.data.image_files.options import Options
from landscape.data.tasks import Classification
from landscape.errors import InputError


class RawSplit(NamedTuple):
    """Arrays as a file held them, and where each came from."""

    images: np.ndarray
    labels: np.ndarray
    images_from: str
    labels_from: str


@dataclass(frozen=True, eq=False)
class Decoded:
    """A data set's images and labels as arrays, split by split."""

    images: list[np.ndarray]  # N × H × W × C, for training and, if any, testing and validation
    labels: list[np.ndarray]
    classes: int
    jpeg: bool
    fingerprint: str
    statistics: PixelStatistics

    def as_dataset(self, name: str) -> Dataset:
        splits = (
            Split(torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(labels))
            for images, labels in zip(self.images, self.labels, strict=True)
        )
        train, test, validation = next(splits), next(splits, None), next(splits, None)
        task = Classification(self.classes)
        return Dataset(name, self.fingerprint, train, test, task, self.statistics, validation)


def assemble(
    splits: list[RawSplit],
    where: str,
    options: Options,
    classes: int | None = None,
    jpeg: bool = False,
) -> Decoded:
    """Check and convert the splits. Labels are renumbered unless the format fixes `classes`."""
    images = [pixels.as_images(split.images, split.images_from, options) for split in splits]
    labels = [as_labels(split.labels, split.labels_from) for split in splits]
    for split in splits:
        if len(split.images) != len(split.labels):
            raise InputError(
                f"{split.labels_from}: {len(split.labels):,} labels, "
                f"but {len(split.images):,} images in {split.images_from}"
            )
    for other in images[1:]:
        pixels.check_same_scale(images[0], other, where)
    images = [
        pixels.resize_all(pixels.without_opaque_alpha(array), options.size, where)
        for array in pixels.common_type(images)
    ]
    for name, other in zip(("test", "validation"), images[1:], strict=False):
        if images[0].shape[1:] != other.shape[1:]:
            raise InputError(
                f"{where}: training images have the shape {images[0].shape[1:]} "
                f"and {name} images {other.shape[1:]}"
            )
    if classes is None:
        labels = number_classes(labels, where)
        classes = int(labels[0].max()) + 1
    # The validation split changes no number of training or testing.
    identity = fingerprint(*images[:2], *labels[:2], np.array(classes, np.int64))
    return Decoded(images, labels, classes, jpeg, identity, pixels.statistics(images[0]))
