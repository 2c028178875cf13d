"""A mean with its 95% confidence interval."""

import math
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

Z_95 = 1.959963984540054


class Estimate(TypedDict):
    mean: float
    low: float | None  # None: unknown
    high: float | None


def mean_interval(values: ArrayLike, *, rate: bool = False) -> Estimate:
    """Student's t interval. A `rate` stays within 0 to 1, and gets Wilson's if every value is 0 or 1."""
    data = np.asarray(values, dtype=np.float64).ravel()
    if data.size == 0:
        raise ValueError("A mean needs at least one value.")
    mean, count = float(data.mean()), data.size
    if count == 1:
        return {"mean": mean, "low": None, "high": None}
    if rate and np.isin(data, (0, 1)).all():
        return _wilson(mean, count)
    from scipy.special import stdtrit  # much quicker to import than scipy.stats

    half_width = float(stdtrit(count - 1, 0.975) * data.std(ddof=1)) / math.sqrt(count)
    least, most = (0.0, 1.0) if rate and 0 <= data.min() <= data.max() <= 1 else (-math.inf, math.inf)
    return {"mean": mean, "low": max(least, mean - half_width), "high": min(most, mean + half_width)}


def _wilson(rate: float, count: int) -> Estimate:
    pull = Z_95**2 / count
    centre = (rate + pull / 2) / (1 + pull)
    half_width = Z_95 * math.sqrt(rate * (1 - rate) / count + pull / (4 * count)) / (1 + pull)
    low = 0.0 if rate == 0 else centre - half_width
    high = 1.0 if rate == 1 else centre + half_width
    return {"mean": rate, "low": low, "high": high}
