"""Whether two things go together, judged with the episode as the unit of evidence.

Steps of one episode are far from independent, so a test that counts each as a sample finds links everywhere.
Axes: R rows, in the order of their episodes; P and Q variables.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

SIGNIFICANCE = 0.05
NOTABLE_R = 0.1  # a weaker link is called slight, however sure it is
PRIOR_ROWS = 2.0  # a prediction from few rows leans this much towards the overall shares


class Correlations(NamedTuple):
    r: np.ndarray  # [P, Q]
    p: np.ndarray  # [P, Q]: two-sided, and corrected for the number of pairs

    @property
    def significant(self) -> np.ndarray:
        return self.p < SIGNIFICANCE

    def strongest(self) -> list[tuple[int, int]]:
        """The significant pairs, strongest first."""
        pairs = [(int(row), int(column)) for row, column in np.argwhere(self.significant)]
        return sorted(pairs, key=lambda pair: -abs(self.r[pair]))


class Prediction(NamedTuple):
    """How well one label tells another, in episodes that the rule has not seen."""

    explained: float  # the share of the uncertainty (cross-entropy) that it removes
    accuracy: float
    chance: float  # the accuracy of always naming the commonest
    p: float  # one-sided

    @property
    def significant(self) -> bool:
        return self.p < SIGNIFICANCE


def correlate(x: np.ndarray, y: np.ndarray, episode: np.ndarray) -> Correlations:
    """Of each column of x [R, P] with each of y [R, Q]. NaN marks a row where a variable does not apply."""
    (x, has_x), (y, has_y) = _centred(x), _centred(y)
    ends = np.flatnonzero(np.diff(episode)) + 1
    sums = np.array([a.T @ b for a, b in zip(np.split(x, ends), np.split(y, ends), strict=True)])  # [E, P, Q]
    total, episodes = sums.sum(0), len(sums)
    squares = (np.square(x).T @ has_y) * (has_x.T @ np.square(y))
    varies = squares > 0
    r = np.divide(total, np.sqrt(squares), out=np.zeros_like(total), where=varies)
    # With rare events the episodes' spread can be tiny by luck, so it is never taken to be less than that of
    # independent rows.
    variance = np.maximum(episodes * sums.var(0, ddof=1), squares / np.maximum(has_x.T @ has_y, 1))
    t = np.divide(total, np.sqrt(variance), out=np.zeros_like(total), where=varies)
    p = np.ones_like(total)
    p[varies] = holm(2 * stdtr(episodes - 1, -np.abs(t[varies])))
    return Correlations(r, p)


def holm(p: np.ndarray) -> np.ndarray:
    """Corrected so that the chance of any false finding is at most the level, however the tests depend."""
    order, corrected = np.argsort(p), np.empty_like(p)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)


def predict(given: np.ndarray, target: np.ndarray, episode: np.ndarray) -> Prediction:
    """A table of `target` by `given` (labels [R]) is filled in from even episodes, and tried on odd ones."""
    given, target = (np.unique(labels, return_inverse=True)[1] for labels in (given, target))
    tried = episode % 2 == 1
    if tried.all() or len(np.unique(episode[tried])) < 2 or not target.any():
        return Prediction(0, 0, 0, 1)
    counts = count_pairs(given[~tried], target[~tried], (given.max() + 1, target.max() + 1))
    overall = (counts.sum(0) + 0.5) / (counts.sum(0) + 0.5).sum()
    table = (counts + PRIOR_ROWS * overall) / (counts.sum(1, keepdims=True) + PRIOR_ROWS)
    given, target = given[tried], target[tried]
    gains = np.log(table[given, target] / overall[target])
    by_episode = np.bincount(np.unique(episode[tried], return_inverse=True)[1], gains)
    t = by_episode.mean() / max(by_episode.std(ddof=1) / np.sqrt(len(by_episode)), 1e-12)
    return Prediction(
        explained=max(0.0, float(gains.sum() / -np.log(overall[target]).sum())),
        accuracy=float(np.mean(table.argmax(1)[given] == target)),
        chance=float(np.mean(overall.argmax() == target)),
        p=float(stdtr(len(by_episode) - 1, -t)),
    )


def difference_p(first: np.ndarray, second: np.ndarray) -> float:
    """Welch's two-sided test on two sets of episodes."""
    if min(len(first), len(second)) < 2:
        return 1.0
    a, b = (values.var(ddof=1) / len(values) for values in (first, second))
    if a + b == 0:
        return float(first.mean() == second.mean())
    freedom = (a + b) ** 2 / (a**2 / (len(first) - 1) + b**2 / (len(second) - 1))
    return float(2 * stdtr(freedom, -abs(first.mean() - second.mean()) / np.sqrt(a + b)))


def count_pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.bincount(rows * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _centred(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Less each column's mean, with 0 where it does not apply; and where it does, as 0 and 1."""
    values = values.astype(float)
    applies = np.isfinite(values)
    mean = np.where(applies, values, 0).sum(0) / np.maximum(applies.sum(0), 1)
    centred = np.where(applies, values - mean, 0)
    is_constant = np.abs(centred).max(0, initial=0) <= 1e-6 * np.abs(mean)  # but for rounding
    return centred * ~is_constant, applies.astype(float)
