"""A data set, whole and in memory."""

import hashlib
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from landscape.data.masking import PADDING, MaskedBytes
from landscape.data.tasks import Task


@dataclass(frozen=True, eq=False)
class Split:
    """Some examples: their `inputs` and `targets`, row by row."""

    inputs: Tensor
    targets: Tensor

    def __len__(self) -> int:
        return len(self.targets)


@dataclass(frozen=True)
class PixelStatistics:
    """Each channel's mean and standard deviation over the training images."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Dataset:
    """The splits of a data set, and the `task` that scores a model on them."""

    name: str  # for captions, so never a local path
    fingerprint: str
    train: Split
    test: Split | None
    task: Task
    pixels: PixelStatistics | None = None  # None unless the inputs are images
    validation: Split | None = None

    @property
    def held_out(self) -> dict[str, Split]:
        """The test and validation splits that it has, by name."""
        splits = {"test": self.test, "validation": self.validation}
        return {name: split for name, split in splits.items() if split}

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one example, channels first."""
        return tuple(self.train.inputs.shape[1:])

    @property
    def outputs(self) -> int:
        """The number of classes, or of target dimensions."""
        return self.task.outputs

    @property
    def padding_token(self) -> int | None:
        """None unless the inputs are lines of text."""
        return PADDING if isinstance(self.task, MaskedBytes) else None

    @property
    def chance(self) -> float | None:
        """The accuracy of always guessing the commonest training class."""
        return self.task.chance(self.train.targets)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.task.loss(outputs, targets)

    def accuracy(self, outputs: Tensor, targets: Tensor) -> Tensor | None:
        return self.task.accuracy(outputs, targets)


def fingerprint(*arrays: np.ndarray) -> str:
    """A hash of the arrays' types, shapes and values, in order."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.name}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]
