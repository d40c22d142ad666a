"""The image data sets that `conf/data` names."""

import logging
from dataclasses import replace
from pathlib import Path

from landscape.data.dataset import Dataset, Split, fingerprint
from landscape.data.image_files import published
from landscape.data.image_files.files import list_path
from landscape.data.image_files.formats import npz
from landscape.data.image_files.options import Options
from landscape.data.image_files.published import Published, caption, recognise
from landscape.data.image_files.reading import read_images
from landscape.data.tasks import OneHotRegression
from landscape.errors import InputError

log = logging.getLogger(__name__)

SAMPLE = Path(__file__).parent / "sample" / "fashion_sample.npz"


def images(
    path: str | Path,
    size: int | None = None,
    channels: str | None = None,
    background: str | None = None,
) -> Dataset:
    """Labelled images in any supported form: class folders, `.npz`, IDX or CIFAR batches.

    Classes are numbered from 0 in the order of their names or labels, with 2 before 10, so labels
    1 to 10 become 0 to 9. Arrays keep their order, and image files go by class and then by name.
    Folders such as `train_images` and `test_images` are splits, never classes.

    Image files give one channel if none has any colour, and otherwise three. EXIF rotation is
    applied. Hidden files, `__MACOSX`, `Thumbs.db` and notes such as `.txt` files are skipped, and
    any other file in a class folder must be an image.

    8-bit values become `uint8`, also if they were stored as floats or divided by 255. Any others
    stay `float32`. Splits on different scales, such as 0 to 1 and −1 to 1, are refused. So is data
    that would not fit into memory, given the limit of a Slurm job or a container.
    """
    data = read_images(_local(path), Options(size, channels, background))
    return data.as_dataset(caption(data))


def fashion_sample(
    path: str | Path | None = None,
    size: int | None = None,
    channels: str | None = None,
    background: str | None = None,
) -> Dataset:
    """The 6,000 training and 1,000 test images of Fashion-MNIST that come with the package.

    `size` resizes them. Given a `path`, it reads that instead, as `images` does, so that
    `data.path=` works on the default config.
    """
    if path is not None:
        return images(path, size, channels, background)
    (source,) = npz.find(list_path(SAMPLE))
    data = source.read(Options(size, channels, background))  # too quick to be worth a cache
    return data.as_dataset(caption(data))


def fashion_subset(examples: int, size: int | None = None, path: None = None) -> Dataset:
    """The bundled sample's first training images, few enough for full-batch training.

    The loss is the squared error, under which sharpness does not fall as the data are fitted.
    """
    whole = fashion_sample(size=size)
    if path is not None:
        raise InputError("this subset is of the bundled images, and takes no data.path")
    if not isinstance(examples, int) or not 0 < examples <= len(whole.train):
        raise InputError(f"data.examples must be from 1 to {len(whole.train)}, not {examples!r}")
    train = Split(whole.train.inputs[:examples], whole.train.targets[:examples])
    digest = fingerprint(train.inputs.numpy(), train.targets.numpy())
    name = f"Fashion-MNIST ({examples:,} training images)"
    return replace(
        whole, name=name, fingerprint=digest, train=train, task=OneHotRegression(whole.outputs)
    )


def fashion_mnist(path: str | Path | None = None) -> Dataset:
    """Fashion-MNIST, from your copy at `path`, or else downloaded once into the cache."""
    return _download_or_read(published.FASHION_MNIST, path)


def cifar10(path: str | Path | None = None) -> Dataset:
    """CIFAR-10, from your copy at `path`, or else downloaded once into the cache."""
    return _download_or_read(published.CIFAR10, path)


def cifar100(path: str | Path | None = None) -> Dataset:
    """CIFAR-100, from your copy at `path`, or else downloaded once into the cache."""
    return _download_or_read(published.CIFAR100, path)


def _download_or_read(wanted: Published, path: str | Path | None) -> Dataset:
    location = wanted.download.fetch() if path is None else _local(path)
    data = read_images(location, Options(), wanted.hint)
    name = caption(data)
    if recognise(data) is not wanted:
        # A subset or a variant is a fair thing to ask for; another kind of data is a mistake.
        if recognise(data) or not wanted.could_contain(data):
            raise InputError(f"{location}: holds {name}, not {wanted.name}; use data=images")
        log.warning("%s is not the published %s; results will say: %s", location, wanted.name, name)
    return data.as_dataset(name)


def _local(path: str | Path | None) -> Path:
    if not path:
        raise InputError("data.path must name a file or a folder")
    return Path(path).expanduser().absolute()
