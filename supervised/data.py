"""Data sets as the loop sees them: samples that can be fetched by number, in three splits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np


class Dataset(Protocol):
    """Anything that makes a batch from the numbers of its samples. It is pickled for Ray Train's workers."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray, /) -> Mapping[str, np.ndarray]: ...


class ArrayData:
    """Named arrays whose first axis counts the samples."""

    def __init__(self, **arrays: np.ndarray) -> None:
        lengths = {name: len(array) for name, array in arrays.items()}
        if len(set(lengths.values())) != 1:
            raise ValueError(f"The arrays of a data set must be equally long, but these are {lengths}.")
        self.arrays = arrays

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, rows: np.ndarray, /) -> dict[str, np.ndarray]:
        return {name: array[rows] for name, array in self.arrays.items()}


@dataclass(frozen=True)
class Subset:
    whole: Dataset
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: np.ndarray, /) -> Mapping[str, np.ndarray]:
        return self.whole[self.rows[rows]]


@dataclass(frozen=True)
class Splits:
    train: Dataset
    validation: Dataset  # chooses the weights and ends stages
    test: Dataset  # the training loop never sees it


def at_most(data: Dataset, samples: int | None) -> Dataset:
    """Evenly spaced samples, which are the same in every run."""
    if not samples or samples >= len(data):
        return data
    return Subset(data, np.arange(samples) * len(data) // samples)


def split_rows(count: int, validation: float = 0.1, test: float = 0.1) -> tuple[np.ndarray, ...]:
    """The rows of the training, validation and test split, for samples that are independent of each other.

    The run's seed plays no part, so that every run on the same data is tested on the same samples.
    """
    order = np.random.default_rng(0).permutation(count)
    validating, testing = (max(1, round(share * count)) if share else 0 for share in (validation, test))
    held_out = validating + testing
    return np.sort(order[held_out:]), np.sort(order[testing:held_out]), np.sort(order[:testing])
