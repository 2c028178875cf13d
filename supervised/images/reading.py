"""An image data set in any of its formats, as three splits of pixels and class numbers."""

import math
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...experiment.errors import InputError, unknown_name
from ..data import ArrayData, split_rows
from ..files import is_archive
from .cifar import read_cifar
from .class_folders import read_class_folders
from .config import FORMATS, SMALLEST_SIDE, ImageDataConfig
from .files import File, data_files, most_bytes
from .mnist import read_mnist
from .pictures import Labelled, Picture, Shape, as_pixels, opened

FITTED_SIDE = 64  # of large images, and of those that differ in size
SURVEYED = 200  # images that decide the size and colour
CHUNK = 256  # images that a thread decodes at a time
NOTHING = Labelled([], np.array([], str))

Split = Callable[[int], tuple[np.ndarray, ...]]  # a count -> the training, validation and test rows


def find_images(path: Path, settings: ImageDataConfig) -> tuple[Labelled, Labelled, Labelled]:
    """The training, validation and test images, not yet decoded. The run's seed plays no part."""
    found = _read(path)
    if "test" not in found and "validation" in found:  # as in ImageNet, whose test labels are not public
        found["test"] = found.pop("validation")
    whole = found.get("train", NOTHING)
    shares = {"validation": settings.validation_share, "test": settings.test_share}
    shares = {split: 0.0 if split in found else share for split, share in shares.items()}
    split = partial(split_rows, **shares)
    digests = None if "test" in found else _digests(whole)
    train, validation, test = (
        _take(whole, rows) for rows in _split_each_class(whole.classes, split, digests)
    )
    if len(train.classes) and not len(validation.classes) and "validation" not in found:
        raise InputError(f"{path} has too few images to hold some out. Give at least 3 of each class.")
    return train, _mixed(found.get("validation", validation)), _mixed(found.get("test", test))


def fitted_shape(train: Labelled, settings: ImageDataConfig) -> Shape:
    rows = np.unique(np.linspace(0, len(train.classes) - 1, SURVEYED).astype(int))
    sizes, is_colour = set(), False
    for row in rows:
        image = opened(train.pictures[row], at_least=2 * FITTED_SIDE)
        pixels = np.asarray(image.convert("RGB"))
        sizes.add((image.height, image.width))
        is_colour |= bool((pixels != pixels[..., :1]).any())
    size = sizes.pop() if len(sizes) == 1 else None
    if settings.size or not size or not SMALLEST_SIDE <= min(size) <= max(size) <= FITTED_SIDE:
        size = (settings.size or FITTED_SIDE, settings.size or FITTED_SIDE)
    return Shape(size[0], size[1], 3 if (is_colour if settings.colour is None else settings.colour) else 1)


class ImageData:
    """One split. It is decoded when first used, so that a test does not wait for the training images."""

    def __init__(self, images: Labelled, classes: Sequence[str], shape: Shape, threads: int) -> None:
        numbers = {name: number for number, name in enumerate(classes)}
        names = images.classes.tolist()
        if strange := set(names) - numbers.keys():
            unknown = unknown_name("class", min(strange), classes)
            raise InputError(f"Not every class of the data is among those trained on. {unknown}")
        self.labels = np.array([numbers[name] for name in names], np.int64)
        self._pictures, self._shape, self._threads = images.pictures, shape, threads

    def decode(self) -> np.ndarray:
        """uint8 [n, H, W, C]"""
        pictures, shape = self._pictures, self._shape
        if isinstance(pictures, np.ndarray) and pictures.shape[1:] == shape:
            return pictures
        pixels = np.empty((len(pictures), *shape), np.uint8)

        def fill(start: int) -> None:
            pixels[start : start + CHUNK] = [
                as_pixels(each, shape) for each in pictures[start : start + CHUNK]
            ]

        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(fill, range(0, len(pixels), CHUNK)))
        self._pictures = pixels
        return pixels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray, /) -> dict[str, np.ndarray]:
        return {"image": self.decode()[rows], "label": self.labels[rows]}

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers get the pixels, since their nodes may lack the files."""
        return partial(ArrayData, image=self.decode(), label=self.labels), ()


def check_room(count: int, shape: Shape) -> None:
    if (needed := count * math.prod(shape)) > most_bytes():
        raise InputError(
            f"{count:,} images of {shape.columns} x {shape.rows} pixels take {needed / 2**30:,.1f} GiB, past "
            f"two thirds of this machine's memory ({most_bytes() / 2**30:,.1f} GiB). Lower dataset.size."
        )


def _read(path: Path) -> dict[str, Labelled]:
    files = data_files(path)
    if found := read_mnist(files) or read_cifar(files) or read_class_folders(files):
        return found
    archives = [file.source for file in files if path.is_dir() and is_archive(file.source)]
    if len(archives) == 1:  # a folder that holds the download
        return _read(archives[0])
    hint = f" It holds {len(archives)} archives: name one, such as {archives[0]}." if archives else ""
    raise InputError(f"{path} holds no images. Expected: {FORMATS}.{hint}")


def _split_each_class(classes: np.ndarray, split: Split, digests: np.ndarray | None) -> list[np.ndarray]:
    """So that a rare class is in every split. One with too few images for that is only trained on."""
    order = np.argsort(classes, kind="stable")
    splits: tuple[list[np.ndarray], ...] = ([], [], [])
    for rows in np.split(order, np.unique(classes[order], return_index=True)[1][1:]):
        parts = split(len(rows)) if digests is None else _split_by_content(digests[rows], split)
        for each, part in zip(splits, parts if len(parts[0]) else [np.arange(len(rows))], strict=False):
            each.append(rows[part])
    return [np.sort(np.concatenate([order[:0], *each])) for each in splits]


def _digests(images: Labelled) -> np.ndarray:
    return np.array([zlib.crc32(file.read()) for file in images.pictures if isinstance(file, File)])


def _split_by_content(digests: np.ndarray, split: Split) -> list[np.ndarray]:
    """Copies of a file stay together, and new files move few of the others to another split."""
    distinct, ranks = np.unique(digests, return_inverse=True)
    _, validation, test = map(len, split(len(distinct)))
    return [np.flatnonzero(np.digitize(ranks, [test, test + validation]) == place) for place in (2, 1, 0)]


def _mixed(images: Labelled) -> Labelled:
    """Classes must not come in runs: triplets are drawn within a batch, and attacks take the first images."""
    return _take(images, np.random.default_rng(0).permutation(len(images.classes)))


def _take(images: Labelled, rows: np.ndarray) -> Labelled:
    pictures = images.pictures
    taken: Sequence[Picture] | np.ndarray
    taken = pictures[rows] if isinstance(pictures, np.ndarray) else [pictures[row] for row in rows]
    return Labelled(taken, images.classes[rows])
