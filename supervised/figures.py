"""The figures that a task reports for a batch, and their means and intervals over many batches."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..experiment.statistics import Estimate, mean_interval

RESAMPLES = 200


class Weighted(NamedTuple):
    """A mean over the entries that count: a masked loss, or precision as Weighted(true, predicted)."""

    values: Tensor  # [B, ...]
    weights: Tensor  # broadcast against `values`


# A tensor [B, ...] stands for the mean of its entries. A scalar counts once for each sample of its batch.
Figure = Tensor | Weighted
Figures = Mapping[str, Figure]


def per_sample(figure: Figure, samples: int) -> Tensor:
    """Each sample's total and weight, [2, B]. The figure's mean is the ratio of their sums."""
    if isinstance(figure, Weighted):
        values, weights = torch.broadcast_tensors(figure.values.float(), figure.weights.float())
        values = torch.where(weights != 0, values, 0.0) * weights
    else:
        values = figure.float().expand(samples) if figure.ndim == 0 else figure.float()
        weights = torch.ones_like(values)
    return torch.stack([values, weights]).reshape(2, len(values), -1).sum(2)


def estimate(sums: np.ndarray, *, rate: bool = False) -> Estimate | None:
    """The mean and 95% interval of a figure from `per_sample`, or None if nothing counted.

    Samples are taken to be independent; the entries within one need not be.
    """
    totals, weights = sums[:, sums[1] != 0].astype(np.float64)
    if not len(weights):
        return None
    if (weights == weights[0]).all():
        return mean_interval(totals / weights, rate=rate)
    mean = totals.sum() / weights.sum()
    result = mean_interval(mean + (totals - mean * weights) / weights.mean())  # a ratio, linearised
    if rate and result["low"] is not None and result["high"] is not None:
        result["low"], result["high"] = max(0.0, result["low"]), min(1.0, result["high"])
    return result


def bootstrap(statistic: Callable[..., float], *arrays: np.ndarray, resamples: int = RESAMPLES) -> Estimate:
    """For a figure that is no mean, such as an AUC. The arrays' rows are resampled together."""
    random, count = np.random.default_rng(0), len(arrays[0])
    draws = (random.integers(count, size=count) for _ in range(resamples))
    low, high = np.nanpercentile([statistic(*(a[rows] for a in arrays)) for rows in draws], [2.5, 97.5])
    return {"mean": float(statistic(*arrays)), "low": float(low), "high": float(high)}
