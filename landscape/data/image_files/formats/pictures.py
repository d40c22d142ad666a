"""Decoding image files into one array."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from landscape.data.image_files.files import File
from landscape.data.image_files.options import Options
from landscape.data.image_files.pixels import resize
from landscape.data.memory import require_memory
from landscape.errors import InputError

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".tif", ".tiff", ".webp"),
}


def read_pictures(rows: dict[File, int], where: str, options: Options) -> tuple[np.ndarray, bool]:
    """Each file decoded into its row of an N × H × W × C array, and whether any was a JPEG.

    There is one channel if no image has any colour, and three otherwise.
    """
    first = next(iter(rows))
    height, width, _ = _read(first, options)[0].shape
    images = np.empty((len(rows), height, width, 0), np.uint8)
    any_jpeg = False
    for file, row in rows.items():
        image, jpeg = _read(file, options)
        if image.shape[:2] != (height, width):
            raise InputError(
                f"{file.where} is {image.shape[1]}×{image.shape[0]} pixels, but {first.where} is "
                f"{width}×{height}; set data.size, such as data.size=32, to resize them all"
            )
        if image.shape[2] > images.shape[3]:
            images = _widen(images, image.shape[2], where)
        images[row] = image
        any_jpeg |= jpeg
    return images, any_jpeg


def _widen(images: np.ndarray, channels: int, where: str) -> np.ndarray:
    count, height, width, before = images.shape
    what = f"{where} ({count:,} images of {width}×{height}; data.size shrinks them)"
    require_memory(count * height * width * channels, what)
    if before:
        return images.repeat(channels, axis=3)
    return np.zeros((count, height, width, channels), np.uint8)


def _read(file: File, options: Options) -> tuple[np.ndarray, bool]:
    with file.open() as stream:
        try:
            picture = Image.open(BytesIO(stream.read()), formats=FORMATS)
        except UnidentifiedImageError as error:
            raise ValueError("it is not an image, or is damaged") from error
        jpeg = picture.format in ("JPEG", "MPO")  # MPO is a camera's JPEG with a preview inside
        if picture.mode.startswith(("I", "F")):  # Pillow would clip these at 255
            raise ValueError("it has over 8 bits a pixel; save such images as arrays in an .npz")
        if not jpeg and getattr(picture, "is_animated", False):
            raise ValueError("it holds several frames")
        ImageOps.exif_transpose(picture, in_place=True)
        image = np.asarray(_opaque(picture, options.background).convert("RGB"))
    red, green, blue = image.transpose(2, 0, 1)
    if (red == green).all() and (red == blue).all():
        image = image[..., :1]
    return (resize(image, options.size) if options.size else image), jpeg


def _opaque(picture: Image.Image, background: str | None) -> Image.Image:
    if not picture.has_transparency_data:
        return picture
    picture = picture.convert("RGBA")
    if np.asarray(picture)[..., 3].min() == 255:
        return picture
    if background is None:
        raise ValueError(
            "it has transparent pixels; say what is behind them, such as data.background=white"
        )
    return Image.alpha_composite(Image.new("RGBA", picture.size, background), picture)
