"""Means and variances that runners measure apart, and that are then joined."""

from typing import NamedTuple

import numpy as np
from numba import njit


class Moments(NamedTuple):
    samples: int
    mean: np.ndarray  # float64 [D]
    variance: np.ndarray  # float64 [D]

    @classmethod
    def of(cls, values: np.ndarray, mask: np.ndarray) -> "Moments":
        """Of each feature of the last axis of `values`, where `mask`, which spans the first axes, is set."""
        features = values.shape[-1] if values.ndim > mask.ndim else 1
        return cls(*_measure(values.reshape(mask.size, -1, features), mask.reshape(-1)))

    @classmethod
    def join(cls, parts: list["Moments"]) -> "Moments":
        samples = sum(part.samples for part in parts)
        shares = np.array([part.samples for part in parts]) / max(1, samples)
        mean = shares @ [part.mean for part in parts]
        return cls(samples, mean, shares @ [part.variance + (part.mean - mean) ** 2 for part in parts])


@njit(cache=True, nogil=True)
def _measure(values: np.ndarray, mask: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """values [M, pixels, D], mask [M]. Summed around the first sample, so an offset does no harm."""
    origin = values[np.argmax(mask), 0].astype(np.float64)
    total, squares, samples = np.zeros(len(origin)), np.zeros(len(origin)), 0
    for row in range(len(mask)):
        if mask[row]:
            for pixel in range(values.shape[1]):
                samples += 1
                for feature in range(len(origin)):
                    offset = values[row, pixel, feature] - origin[feature]
                    total[feature] += offset
                    squares[feature] += offset * offset
    if samples == 0:
        return 0, total, squares
    return samples, origin + total / samples, np.maximum(squares / samples - (total / samples) ** 2, 0.0)
