"""Shots drawn from a known tensor of rank 3, on a court of side 1."""

import numpy as np

from .shots import Shots

PLAYERS, RANK, DEFENDERS = 20, 3, 3
BUMP_WIDTH = 0.15  # of the side
LOGIT_MEAN, LOGIT_DEVIATION = -1.5, 2.0
FIELD = (0.0, 0.0, 1.0, 1.0)


def bumps(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """points [..., 2], centres [K, 2] -> [..., K]"""
    return np.exp(-np.square(points[..., None, :] - centres).sum(-1) / (2 * BUMP_WIDTH**2))


def true_factors(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The players' weights [P, K], and the centres [K, 2] of the bumps on the court and around a player."""
    random = np.random.default_rng([seed, 0])
    return random.random((PLAYERS, RANK)), *random.uniform(0.15, 0.85, (2, RANK, 2))


def planted_shots(count: int, seed: int, reach: float) -> tuple[Shots, np.ndarray]:
    """The shots, and their true logits."""
    weights, on_court, around = true_factors(seed)
    random = np.random.default_rng([seed, 1])
    player, xy = random.integers(PLAYERS, size=count), random.random((count, 2))
    near = random.random((count, DEFENDERS, 2))
    score = (weights[player] * bumps(xy, on_court) * bumps(near, around).sum(1)).sum(1)
    logits = LOGIT_MEAN + LOGIT_DEVIATION * (score - score.mean()) / score.std()
    label = (random.logistic(size=count) < logits).astype(np.float32)
    others = xy[:, None] + reach * (2 * near - 1)
    return Shots(player, xy, label, others, [str(each) for each in range(PLAYERS)], {}), logits


def recovery(maps: np.ndarray, seed: int) -> float:
    """The mean correlation of each planted court map with a learned one of its own, among maps [X, Y, K]."""
    from scipy.optimize import linear_sum_assignment

    centres = np.stack(np.meshgrid(*((np.arange(n) + 0.5) / n for n in maps.shape[:2]), indexing="ij"), -1)
    truth = bumps(centres, true_factors(seed)[1]).reshape(-1, RANK)
    with np.errstate(all="ignore"):
        fits = np.nan_to_num(np.abs(np.corrcoef(truth.T, maps.reshape(len(truth), -1).T)[:RANK, RANK:]))
    return float(fits[linear_sum_assignment(fits, maximize=True)].sum() / RANK)
