"""CIFAR-10's batches, in the Python version or the binary one."""

import io
import pickle
import re
from typing import Any

import numpy as np

from ...experiment.errors import InputError
from .files import File
from .pictures import Labelled

NAME = re.compile(r"(data_batch_[1-5]|test_batch)(\.bin)?")
BATCHES = {"train": [f"data_batch_{number}" for number in range(1, 6)], "test": ["test_batch"]}
CLASSES = np.array(["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"])
PLANES, RECORD = (3, 32, 32), 1 + 3 * 32 * 32  # a binary record is a label and its image
SOURCE = (
    "CIFAR-10 comes as cifar-10-python.tar.gz or cifar-10-binary.tar.gz from cs.toronto.edu/~kriz/cifar.html."
)
ARRAY_PARTS = re.compile(
    r"numpy:(ndarray|dtype)|numpy\._?core\.(multiarray:_reconstruct|numeric:_frombuffer)|_codecs:encode"
)


def read_cifar(files: list[File]) -> dict[str, Labelled]:
    """Empty if no file bears one of its names."""
    found = {match[1]: file for file in files if (match := NAME.fullmatch(file.parts[-1]))}
    splits = {}
    for split, names in BATCHES.items() if found else ():
        if missing := [name for name in names if name not in found]:
            raise InputError(f"There is no {missing[0]} beside {next(iter(found.values()))}. {SOURCE}")
        images, labels = zip(*(_read_batch(found[name]) for name in names), strict=True)
        splits[split] = Labelled(np.concatenate(images), CLASSES[np.concatenate(labels)])
    return splits


def _read_batch(file: File) -> tuple[np.ndarray, np.ndarray]:
    try:
        if file.parts[-1].endswith(".bin"):
            content = np.frombuffer(file.read(), np.uint8)
            if len(content) % RECORD:
                raise ValueError(f"its {len(content):,} bytes are no whole number of {RECORD:,}-byte records")
            labels, pixels = content[::RECORD], content.reshape(-1, RECORD)[:, 1:]
        else:
            batch = _ArrayUnpickler(io.BytesIO(file.read()), encoding="latin1").load()
            batch = {key.decode() if isinstance(key, bytes) else key: value for key, value in batch.items()}
            labels, pixels = np.array(batch["labels"], np.int64), batch["data"]
        if pixels.dtype != np.uint8 or not 0 <= labels.min() <= labels.max() < len(CLASSES):
            raise ValueError("it should hold pixels as bytes, and labels from 0 to 9")
        return pixels.reshape(len(labels), *PLANES).transpose(0, 2, 3, 1), labels
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{file} is not a sound batch ({error}). {SOURCE}") from None


class _ArrayUnpickler(pickle.Unpickler):
    """A pickle can call any function. These may only build arrays."""

    def find_class(self, module: str, name: str) -> Any:
        if not ARRAY_PARTS.fullmatch(f"{module}:{name}"):
            raise ValueError(f"it would call {module}.{name}")
        return super().find_class(module.replace("numpy.core", "numpy._core"), name)
