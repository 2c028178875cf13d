"""MNIST's IDX files, gzipped or not. Fashion-MNIST and KMNIST come in the same form."""

import gzip
import math
import re

import numpy as np

from ...experiment.errors import InputError
from ..files import DAMAGE
from .files import File
from .pictures import Labelled

# Mirrors and unpackers write train-images.idx3-ubyte for train-images-idx3-ubyte.
NAME = re.compile(r"(train|t10k)-(images|labels)[-.]idx\d-ubyte(\.gz)?", re.IGNORECASE)
AXES = {"images": 3, "labels": 1}
SOURCE = "MNIST is four files, from yann.lecun.com/exdb/mnist or a mirror."


def read_mnist(files: list[File]) -> dict[str, Labelled]:
    """Empty if no file bears one of its names."""
    found = [(match, file) for file in files if (match := NAME.fullmatch(file.parts[-1]))]
    if not found:
        return {}

    def read(split: str, what: str) -> np.ndarray:
        named = [file for match, file in found if (match[1].lower(), match[2].lower()) == (split, what)]
        if not named:
            name = f"{split}-{what}-idx{AXES[what]}-ubyte.gz"
            raise InputError(f"There is no {name} beside {found[0][1]}. {SOURCE} Give their folder.")
        array, *copies = (_read_idx(file, AXES[what]) for file in named)
        if not all(np.array_equal(array, copy) for copy in copies):
            raise InputError(f"{' and '.join(map(str, named))} differ. Give the folder of one data set.")
        return array

    splits = {}
    for split, prefix in (("train", "train"), ("test", "t10k")):
        images, labels = read(prefix, "images"), read(prefix, "labels")
        if len(images) != len(labels):
            raise InputError(f"The {prefix} files hold {len(images):,} images but {len(labels):,} labels.")
        splits[split] = Labelled(images[..., None], labels.astype(str))
    return splits


def _read_idx(file: File, axes: int) -> np.ndarray:
    def damaged(reason: str) -> InputError:
        return InputError(f"{file} is damaged: {reason}. {SOURCE}")

    try:
        content = file.read()
        if content[:2] == b"\x1f\x8b":  # some browsers unpack a download and keep its name
            content = gzip.decompress(content)
    except DAMAGE as error:
        raise damaged(str(error)) from None
    start = 4 + 4 * axes
    if len(content) < start or content[:4] != bytes([0, 0, 8, axes]):
        raise damaged(f"it does not begin as an IDX array of bytes with {axes} axes")
    shape = np.frombuffer(content[4:start], ">u4").tolist()
    if len(content) - start != math.prod(shape):
        raise damaged(f"its shape {shape} needs {math.prod(shape):,} bytes, not {len(content) - start:,}")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)
