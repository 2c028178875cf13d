"""Statistics over a handful of seeds, after Agarwal et al. (2021). Every function repeats exactly."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

RESAMPLES = 4000
CURVE_RESAMPLES = 1000
MOST_SPLITS = 20_000  # the permutation test is exact up to this many, which is 8 seeds against 8


class Interval(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


class Contest(NamedTuple):
    probability: float  # that a run of the first beats a run of the second; a tie counts half
    p: float  # two-sided, of a lead at least this large if the two were the same


def mean(values: np.ndarray) -> np.ndarray:
    return values.mean(-1)


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean without the lowest and the highest quarter, rounded down. Over the last axis."""
    count = values.shape[-1]
    return np.sort(values, -1)[..., count // 4 : count - count // 4].mean(-1)


def bootstrap(values: Sequence[float], statistic: Callable[[np.ndarray], np.ndarray]) -> Interval:
    """The statistic with its 95% interval, which one value does not have."""
    data = np.sort(np.asarray(values, float))
    if len(data) == 1:
        return Interval(float(data[0]))
    low, high = np.quantile(statistic(data[_resamples(len(data), RESAMPLES)]), _levels(len(data)))
    return Interval(float(statistic(data)), float(low), float(high))


def bootstrap_band(curves: np.ndarray) -> np.ndarray:
    """The 95% interval of the mean at each point. [seeds, points] -> [2, points]."""
    count = len(curves)
    weights = np.random.default_rng(0).multinomial(count, [1 / count] * count, CURVE_RESAMPLES) / count
    return np.quantile(weights @ curves, _levels(count), axis=0)


def contest(first: Sequence[float], second: Sequence[float]) -> Contest:
    """Higher is better. The test is Mann and Whitney's, by permutation, so ties are no trouble."""
    pooled = np.array([*first, *second], float)
    ordered = np.sort(pooled)
    ranks = (ordered.searchsorted(pooled, "left") + ordered.searchsorted(pooled, "right") - 1) / 2
    size, others = len(first), len(second)
    centred = ranks - ranks.mean()
    lead = centred[:size].sum()
    as_large = np.abs(centred[_splits(size, others)].sum(1)) >= abs(lead) - 1e-9
    return Contest(float(0.5 + lead / (size * others)), float(as_large.mean()))


def _levels(count: int) -> tuple[float, float]:
    """The plain 2.5% and 97.5% are far too narrow on few seeds. These are Hesterberg's (2015) wider ones."""
    tail = float(ndtr(-math.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.975)))
    return tail, 1 - tail


@lru_cache(32)
def _resamples(count: int, times: int) -> np.ndarray:
    return np.random.default_rng(0).integers(count, size=(times, count), dtype=np.int16)


@lru_cache(32)
def _splits(size: int, others: int) -> np.ndarray:
    """Ways to pick `size` of the pooled runs, the true one among them. [splits, size]."""
    if math.comb(size + others, size) <= MOST_SPLITS:
        return np.array(list(combinations(range(size + others), size)))
    everyone = np.tile(np.arange(size + others, dtype=np.int16), (RESAMPLES, 1))
    return np.vstack([everyone[0], np.random.default_rng(0).permuted(everyone[1:], axis=1)])[:, :size]
