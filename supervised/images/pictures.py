"""One picture, from a file, an array or Pillow, as the bytes that a model of a given shape takes."""

import io
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ...experiment.errors import InputError
from .files import File

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
KINDS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # by content, whatever the suffix

Picture = File | np.ndarray | Image.Image | str | os.PathLike[str]


class Shape(NamedTuple):
    rows: int
    columns: int
    channels: int  # 1 or 3


class Labelled(NamedTuple):
    """One split, as the data bring it."""

    pictures: Sequence[Picture] | np.ndarray
    classes: np.ndarray  # each picture's, by name


def as_pixels(picture: Picture, shape: Shape) -> np.ndarray:
    """uint8 [H, W, C]. A picture of another size is scaled to cover the shape, and its middle is kept."""
    size = (shape.columns, shape.rows)
    image = opened(picture, at_least=2 * max(size)).convert("L" if shape.channels == 1 else "RGB")
    if image.size != size:
        image = ImageOps.fit(image, size, Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(shape)


def opened(picture: Picture, at_least: int) -> Image.Image:
    """As a viewer shows it: upright, on white, in 8 bits. A large JPEG may come at a fraction of its size."""
    if isinstance(picture, np.ndarray):
        image = _from_array(picture)
    elif isinstance(picture, Image.Image):
        image = ImageOps.exif_transpose(picture)
    elif isinstance(picture, str | os.PathLike) or hasattr(picture, "read"):
        image = _from_file(picture, at_least)
    else:
        raise InputError(
            f"An image is a path, a Pillow image or a NumPy array, not a {type(picture).__name__}."
        )
    if image.mode == "F":
        return _from_array(np.asarray(image))
    if image.mode.startswith("I"):  # Pillow would clip these to white
        return Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _from_file(file: File | str | os.PathLike[str], at_least: int) -> Image.Image:
    try:
        with Image.open(io.BytesIO(file.read()) if isinstance(file, File) else file, formats=KINDS) as image:
            image.draft(None, (at_least, at_least))
            ImageOps.exif_transpose(image, in_place=True)  # which also decodes it
            return image
    except UnidentifiedImageError:
        reason = f"it is none of {', '.join(KINDS)}"
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = str(error).rstrip(".")
    raise InputError(f"Cannot read the image {file}: {reason}. Replace or remove it.")


def _from_array(array: np.ndarray) -> Image.Image:
    array = array[..., 0] if array.ndim == 3 and array.shape[2] == 1 else array
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))) or not array.size:
        raise InputError(f"An image is an array [H, W] or [H, W, 3], but one has the shape {array.shape}.")
    white = 255 if array.dtype.kind in "iu" else 1
    if not 0 <= array.min() <= array.max() <= white:
        raise InputError(
            f"Pixels are integers from 0 to 255 or floats from 0 to 1, but an image has {array.dtype} "
            f"from {array.min():g} to {array.max():g}."
        )
    return Image.fromarray((array if white == 255 else np.rint(array * 255.0)).astype(np.uint8))
