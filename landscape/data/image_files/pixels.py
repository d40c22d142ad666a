"""Bringing arrays of images to one form: N × H × W × C, and uint8 wherever that loses nothing."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from landscape.data.dataset import PixelStatistics
from landscape.data.image_files.options import Options
from landscape.data.memory import require_memory
from landscape.errors import InputError

USUAL_CHANNELS = (1, 3, 4)
_USUAL_BOUNDS = (0.5, 1, 255)
_MOST_STRETCH = 15
_MOST_NEGATIVE_SHARE = 0.05


def as_images(array: np.ndarray, where: str, options: Options) -> np.ndarray:
    """The `array`, which was read from `where`, as N × H × W × C."""
    if array.ndim not in (3, 4) or array.size == 0 or array.dtype.kind not in "buif":
        raise InputError(
            f"{where}: expected images as numbers of shape N×H×W, N×H×W×C or N×C×H×W, "
            f"found {array.dtype} of shape {array.shape}"
        )
    if not all(np.isfinite(chunk).all() for chunk in _chunks(array)):
        raise InputError(f"{where}: some pixels are NaN or infinite")
    return _channels_last(array, where, options.channels)


def check_same_scale(train: np.ndarray, test: np.ndarray, where: str) -> None:
    """Refuse splits of which only one was divided, stretched, centred or standardised."""
    (low, high), (test_low, test_high) = ((float(a.min()), float(a.max())) for a in (train, test))
    spans = sorted([high - low, test_high - test_low])
    if not spans[0]:  # blank images show no scale
        return
    may_be_dark = train.dtype == test.dtype == np.uint8
    stretched = spans[1] > _MOST_STRETCH * spans[0] and not may_be_dark
    less, more = sorted([-low / (high - low), -test_low / (test_high - test_low)])
    centred = less <= 0 and more > _MOST_NEGATIVE_SHARE
    smaller, larger = sorted([max(-low, high), max(-test_low, test_high)])
    bounded = smaller in _USUAL_BOUNDS and larger > 1.5 * smaller
    if stretched or centred or bounded:
        raise InputError(
            f"{where}: training pixels run from {low:g} to {high:g}, and test pixels from "
            f"{test_low:g} to {test_high:g}; put both on the same scale"
        )


def common_type(splits: list[np.ndarray]) -> list[np.ndarray]:
    """uint8 if the pixels are 8-bit values, as they are or divided by 255; float32 otherwise."""
    peaks = [float(images.max()) for images in splits]
    floats = any(images.dtype.kind in "bf" for images in splits)
    scale = 255 if floats and max(peaks) <= 1 else 1
    if all(_is_eight_bit(images, scale) for images in splits):
        return [_to_bytes(images, scale) for images in splits]
    return [np.ascontiguousarray(images, dtype=np.float32) for images in splits]


def without_opaque_alpha(images: np.ndarray) -> np.ndarray:
    """The images, less a fourth channel that is opaque everywhere."""
    if images.shape[3] == 4 and images[..., 3].min() == images[..., 3].max() == 255:
        return np.ascontiguousarray(images[..., :3])
    return images


def resize(image: np.ndarray, size: int) -> np.ndarray:
    """One H × W × C image as size × size × C: bilinear and antialiased, stretched if need be."""
    planes = [Image.fromarray(plane) for plane in np.moveaxis(image, 2, 0)]
    resized = [plane.resize((size, size), Image.Resampling.BILINEAR) for plane in planes]
    return np.dstack([np.asarray(plane) for plane in resized])


def resize_all(images: np.ndarray, size: int | None, where: str) -> np.ndarray:
    """The images at `size` × `size`; as they are for None."""
    if size is None or images.shape[1:3] == (size, size):
        return images
    one_image = np.dtype((images.dtype, (size, size, images.shape[3])))
    require_memory(len(images) * one_image.itemsize, where)
    return np.fromiter((resize(image, size) for image in images), one_image, len(images))


def statistics(images: np.ndarray) -> PixelStatistics:
    """Each channel's mean and standard deviation, of N × H × W × C images."""
    planes = np.moveaxis(images, 3, 0)
    mean = [float(plane.mean(dtype=np.float64)) for plane in planes]
    squares = [
        sum(np.square(chunk.astype(np.float64) - centre).sum() for chunk in _chunks(plane))
        for plane, centre in zip(planes, mean, strict=True)
    ]
    return PixelStatistics(tuple(mean), tuple(np.sqrt(np.divide(squares, planes[0].size)).tolist()))


def _channels_last(array: np.ndarray, where: str, channels: str | None) -> np.ndarray:
    if array.ndim == 3:
        return array[..., np.newaxis]
    if channels is None:
        first, last = array.shape[1] in USUAL_CHANNELS, array.shape[3] in USUAL_CHANNELS
        if first == last:
            raise InputError(
                f"{where}: the shape {array.shape} does not show which axis holds the channels; "
                "set data.channels=first or data.channels=last"
            )
        channels = "first" if first else "last"
    return np.moveaxis(array, 1, 3) if channels == "first" else array


def _is_eight_bit(images: np.ndarray, scale: int) -> bool:
    if images.dtype == np.uint8 and scale == 1:
        return True
    levels = (chunk.astype(np.float64) * scale for chunk in _chunks(images))
    # The tolerance is float32's rounding of k / 255.
    return all(np.abs(level - level.round().clip(0, 255)).max() < 1e-4 for level in levels)


def _to_bytes(images: np.ndarray, scale: int) -> np.ndarray:
    if images.dtype == np.uint8 and scale == 1:
        return np.ascontiguousarray(images)
    result = np.empty(images.shape, np.uint8)
    for source, target in zip(_chunks(images), _chunks(result), strict=True):
        target[:] = (source.astype(np.float64) * scale).round()
    return result


def _chunks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Views of about a million values, so that temporaries stay small."""
    step = max(1, 2**20 // array[0].size)
    return (array[start : start + step] for start in range(0, len(array), step))
