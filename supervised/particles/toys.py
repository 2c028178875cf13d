"""Made events: the straight lines of the HEP.TrkX authors' toy, and helices in a barrel."""

import numpy as np

from .hits import Hits, cylindrical

PLANES = np.arange(10.0)
RADII = np.array([32.0, 72, 116, 172, 260, 360, 500, 660, 820, 1020])  # mm
FIELD = 2.0  # tesla
BEAM_SPOT, RESOLUTION = 55.0, 0.1  # mm, as standard deviations


def lines(events: int, tracks: int, seed: int) -> Hits:
    """Each track enters and leaves at an x that is uniform from 0 to 1. There is no noise."""
    enters, leaves = np.random.default_rng(seed).random((2, events, 1, tracks))
    r = PLANES[:, None]
    x = enters + (leaves - enters) * r / PLANES[-1]
    return _hits(np.stack(np.broadcast_arrays(r, x), -1))


def helices(events: int, tracks: int, seed: int) -> Hits:
    """Tracks of 1 to 10 GeV with |eta| < 1, from a point on the beam line."""
    random, shape, r = np.random.default_rng(seed), (events, 1, tracks), RADII[:, None]
    bend_radius = 1000 * random.uniform(1, 10, shape) / (0.3 * FIELD)
    half_turn = np.arcsin(r / (2 * bend_radius))  # [events, layers, tracks]
    phi = random.uniform(-np.pi, np.pi, shape) + random.choice([-1, 1], shape) * half_turn
    z = random.normal(0, BEAM_SPOT, shape) + 2 * bend_radius * half_turn * np.sinh(
        random.uniform(-1, 1, shape)
    )
    xyz = np.stack([r * np.cos(phi), r * np.sin(phi), z], -1)
    return _hits(cylindrical(random.normal(xyz, RESOLUTION)))


def _hits(position: np.ndarray) -> Hits:
    """From [events, layers, tracks, 2 or 3]."""
    event, layer, track = np.indices(position.shape[:3]).reshape(3, -1)
    return Hits(position.reshape(len(event), -1), layer, track + 1, event)
