"""The built-in data sets. Each simulates all its sequences at once."""

from itertools import product

import numpy as np

from .record import HALF_COURT, Field, Role, Trajectories, check_size

BOIDS_FIELD = Field(-3, -3, 3, 3)
BOIDS_STARTS = 0.8 * np.array([point for point in product((-1, 0, 1), repeat=2) if any(point)])  # [8, 2]

# [6, 5, 2]: the five spots of each formation are centres of 5 ft cells, at least 10 ft apart.
FORMATIONS = 2.5 + 5 * np.array(
    [
        [(0, 0), (0, 9), (4, 1), (4, 8), (6, 4)],
        [(1, 3), (1, 6), (4, 3), (4, 6), (7, 5)],
        [(3, 0), (3, 3), (3, 6), (3, 9), (6, 5)],
        [(0, 1), (2, 3), (4, 0), (6, 3), (5, 7)],
        [(0, 8), (2, 6), (4, 9), (6, 6), (5, 2)],
        [(1, 0), (1, 4), (1, 9), (7, 2), (7, 7)],
    ]
)


def boids(sequences: int, frames: int = 50, seed: int = 0) -> Trajectories:
    """Eight boids that seek their neighbours (label 1) or shun them (label 0), after Zhan et al. (2019)."""
    agents = len(BOIDS_STARTS)
    check_size(sequences, frames, agents)
    random = np.random.default_rng(seed)
    friendly = random.integers(2, size=sequences)
    attraction = (2 * friendly - 1)[:, None, None]
    xy = np.empty((sequences, frames, agents, 2), np.float32)
    xy[:, 0] = BOIDS_STARTS
    velocity, boost = random.normal(size=(sequences, agents, 2)), 1.0
    for t in range(1, frames):
        position = xy[:, t - 1]  # [S, N, 2]
        distance = np.hypot(*(axis[:, :, None] - axis[:, None] for axis in np.moveaxis(position, -1, 0)))
        distance[:, range(agents), range(agents)] = np.inf
        near, touching = _mean_weights(distance < 0.9), _mean_weights(distance < 0.2)  # [S, N, N]
        push = (
            attraction * _capped(_towards(near, position))
            + 0.2 * _capped(near @ velocity)
            - 0.1 * _capped(_towards(touching, position))
            - _capped(position) * (_length(position) > 2)
        )
        if t % 10 == 0:
            boost = random.uniform(0.8, 1.4, (sequences, agents, 1))
        velocity = _capped(velocity + 0.5 * _capped(push))
        xy[:, t] = position + 0.1 * boost * velocity
    return _record("boids", xy, Role.AGENT, BOIDS_FIELD, 0.1, friendly)


def formations(sequences: int, frames: int = 50, seed: int = 0) -> Trajectories:
    """Five players on a half court run to their spots in a formation, which changes every 12 to 20 frames."""
    count, players, _ = FORMATIONS.shape
    check_size(sequences, frames, players)
    random = np.random.default_rng(seed)
    formation, change = random.integers(count, size=sequences), random.integers(12, 21, sequences)
    xy = np.empty((sequences, frames, players, 2), np.float32)
    xy[:, 0] = random.uniform((0, 0), (45, 50), (sequences, players, 2))
    velocity = np.zeros((sequences, players, 2))
    for t in range(1, frames):
        due = change == t
        formation = (formation + due * random.integers(1, count, sequences)) % count
        change = change + due * random.integers(12, 21, sequences)
        wish = 1.8 * _capped(0.4 / 1.8 * (FORMATIONS[formation] - xy[:, t - 1]))
        velocity = 0.7 * velocity + 0.3 * wish + random.normal(0, 0.05, velocity.shape)
        xy[:, t] = xy[:, t - 1] + velocity
    return _record("formations", xy, Role.OFFENCE, HALF_COURT, 1 / 6)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(vectors[..., :1], vectors[..., 1:])


def _capped(vectors: np.ndarray) -> np.ndarray:
    """Shortened to length 1 where they are longer."""
    return vectors / np.maximum(1, _length(vectors))


def _mean_weights(neighbours: np.ndarray) -> np.ndarray:
    return neighbours / np.maximum(1, neighbours.sum(-1, keepdims=True))


def _towards(weights: np.ndarray, position: np.ndarray) -> np.ndarray:
    """From each agent to the centre of its neighbours; 0 if it has none."""
    return weights @ position - weights.sum(-1, keepdims=True) * position


def _record(
    name: str, xy: np.ndarray, role: Role, field: Field, seconds: float, labels: np.ndarray | None = None
) -> Trajectories:
    sequences, _, agents, _ = xy.shape
    groups = np.char.add(f"{name} ", np.arange(sequences).astype(f"U{len(str(sequences))}"))
    present, starts = np.ones(xy.shape[:-1], bool), np.zeros(sequences, int)
    return Trajectories(xy, present, np.full(agents, role), field, seconds, groups, starts, labels)
