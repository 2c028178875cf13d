"""A mean with its 95% confidence interval."""

import math
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

Z_95 = 1.959963984540054


class Estimate(TypedDict):
    mean: float
    low: float
    high: float


def mean_interval(values: ArrayLike) -> Estimate:
    """Wilson's interval if every value is 0 or 1, else Student's t. One other value is its own interval."""
    data = np.asarray(values, dtype=np.float64).ravel()
    if data.size == 0:
        raise ValueError("A mean needs at least one value.")
    mean, count = float(data.mean()), data.size
    if np.isin(data, (0, 1)).all():
        return _wilson(mean, count)
    if count == 1:
        return {"mean": mean, "low": mean, "high": mean}
    from scipy.special import stdtrit  # much quicker to import than scipy.stats

    half_width = float(stdtrit(count - 1, 0.975) * data.std(ddof=1)) / math.sqrt(count)
    return {"mean": mean, "low": mean - half_width, "high": mean + half_width}


def _wilson(rate: float, count: int) -> Estimate:
    pull = Z_95**2 / count
    centre = (rate + pull / 2) / (1 + pull)
    half_width = Z_95 * math.sqrt(rate * (1 - rate) / count + pull / (4 * count)) / (1 + pull)
    low = 0.0 if rate == 0 else centre - half_width
    high = 1.0 if rate == 1 else centre + half_width
    return {"mean": rate, "low": low, "high": high}
