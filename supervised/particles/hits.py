"""The hits of one or more events, in a barrel or on the flat toy's planes."""

from typing import NamedTuple

import numpy as np

MAX_COORDINATE = 1e6  # mm
NOISE = 0  # the particle of a hit that has none, or whose particle is unknown


class Hits(NamedTuple):
    """N hits."""

    position: np.ndarray  # [N, 3]: r, phi and z, in mm and radians. In the flat toy [N, 2]: r and x
    layer: np.ndarray  # int [N], from 0 at the inside
    particle: np.ndarray  # int [N]; the same number may return in another event
    event: np.ndarray  # int [N]

    @property
    def is_flat(self) -> bool:
        return self.position.shape[1] == 2

    def take(self, rows: np.ndarray) -> "Hits":
        return Hits(*(column[rows] for column in self))


def cylindrical(xyz: np.ndarray) -> np.ndarray:
    """[..., 3] -> [..., 3]: r, phi, z."""
    x, y, z = np.moveaxis(xyz, -1, 0)
    return np.stack([np.hypot(x, y), np.arctan2(y, x), z], -1)


def wrapped(angle: np.ndarray) -> np.ndarray:
    """From -pi to pi."""
    return angle - 2 * np.pi * np.rint(angle / (2 * np.pi))
