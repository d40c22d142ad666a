"""The published data sets: where they are, and how to tell them from look-alikes."""

from dataclasses import dataclass

import numpy as np

from landscape.data.image_files.decoded import Decoded
from landscape.data.image_files.download import Download


@dataclass(frozen=True)
class Published:
    """A published data set: where it comes from, and how it is recognised."""

    name: str
    hint: str  # matches its usual file and folder names
    download: Download
    shape: tuple[int, int, int]  # H × W × C
    classes: int
    sizes: tuple[int, int]  # training and test images, in classes of equal size
    mean: tuple[float, ...]  # of the training pixels in each channel

    def could_contain(self, data: Decoded) -> bool:
        return data.images[0].shape[1:] == self.shape and data.classes <= self.classes

    def resembles(self, data: Decoded) -> bool:
        counts = [np.bincount(labels).tolist() for labels in data.labels[:2]]
        return (
            self.could_contain(data)
            and counts == [[size // self.classes] * self.classes for size in self.sizes]
            and self.mean_error(data) < 3  # lossy copies move the mean by a level or two
        )

    def mean_error(self, data: Decoded) -> float:
        return float(np.abs(np.subtract(data.statistics.mean, self.mean)).max())


CIFAR10 = Published(
    name="CIFAR-10",
    hint=r"cifar.?10(?!0)",
    download=Download(
        "cifar10",
        "https://www.cs.toronto.edu/~kriz/",
        {"cifar-10-binary.tar.gz": "c32a1d4ab5d03f1284b67883e8d87530"},
    ),
    shape=(32, 32, 3),
    classes=10,
    sizes=(50_000, 10_000),
    mean=(125.3069, 122.9504, 113.8654),
)
CIFAR100 = Published(
    name="CIFAR-100",
    hint=r"cifar.?100",
    download=Download(
        "cifar100",
        "https://www.cs.toronto.edu/~kriz/",
        {"cifar-100-python.tar.gz": "eb9058c3a382ffc7106e4002c42a8d85"},
    ),
    shape=(32, 32, 3),
    classes=100,
    sizes=(50_000, 10_000),
    mean=(129.3042, 124.0700, 112.4341),
)
FASHION_MNIST = Published(
    name="Fashion-MNIST",
    hint=r"fashion",
    download=Download(
        "fashion_mnist",
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        {
            "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
        },
    ),
    shape=(28, 28, 1),
    classes=10,
    sizes=(60_000, 10_000),
    mean=(72.9404,),
)
SAMPLE_FINGERPRINT = "284c5d711088b276"


def recognise(data: Decoded) -> Published | None:
    """The published data set that `data` resembles, if any."""
    return next((p for p in (CIFAR10, CIFAR100, FASHION_MNIST) if p.resembles(data)), None)


def caption(data: Decoded) -> str:
    """A name that comes from the contents, since a folder or a config can be called anything."""
    if data.fingerprint == SAMPLE_FINGERPRINT:
        return "Fashion-MNIST (6,000-image sample)"
    published = recognise(data)
    if published is None:
        count, height, width, _ = data.images[0].shape
        kind = "JPEG images" if data.jpeg else "images"
        return f"Custom data ({count:,} {kind} of {width}×{height}, {data.classes} classes)"
    if data.jpeg:
        return f"{published.name} (JPEG re-encoding)"
    if published.mean_error(data) > 1e-3:
        return f"{published.name} (altered pixels)"
    return published.name
