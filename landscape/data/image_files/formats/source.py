"""What the formats share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from landscape.data.image_files.decoded import Decoded
from landscape.data.image_files.files import File
from landscape.data.image_files.options import Options
from landscape.errors import InputError

T = TypeVar("T")

TRAIN_NAMES = ("train", "training")
TEST_NAMES = ("test", "testing", "t10k")
VALIDATION_NAMES = ("val", "valid", "validation", "dev", "eval")
SPLIT_NAMES = TRAIN_NAMES + TEST_NAMES + VALIDATION_NAMES


@dataclass(frozen=True)
class ImageSource:
    """A data set that has been found by its file names, and not yet read."""

    where: str
    files: list[File]
    reader: Callable[["ImageSource", Options], Decoded]
    kind: str = ""  # which data set it is, if the format says so

    def read(self, options: Options) -> Decoded:
        return self.reader(self, options)


def split_named(name: str) -> str | None:
    """The split that a folder such as `train`, `Test Set`, `seg_train` or `val2017` holds."""
    words = re.findall(r"t10k|[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    words = [re.sub(r"(?<=.)(set|data|images|imgs)$", "", word) for word in words]
    found = [word for word in words if word in SPLIT_NAMES]
    return found[0] if len(found) == 1 else None


def in_order_of_use(splits: Mapping[str, T], where: str) -> list[T]:
    """The training, test and validation splits that there are. The second is tested on."""

    def named(names: tuple[str, ...]) -> list[T]:
        found = [name for name in splits if name.lower() in names]
        if len(found) > 1:
            raise InputError(f"{where}: holds both {found[0]} and {found[1]}; keep one")
        return [splits[name] for name in found]

    train = named(TRAIN_NAMES)
    if not train:
        raise InputError(f"{where}: holds {' and '.join(splits)} data, but no train data")
    return train + named(TEST_NAMES) + named(VALIDATION_NAMES)
