"""How near generated tracks come to real ones. Knows no model.

`real` is [S, T, N, 2], `rollouts` [K, S, T, N, 2] and `present` [S, T, N].
"""

import numpy as np
import torch
from torch import Tensor

from ...experiment.statistics import Estimate
from ..figures import Weighted, bootstrap, estimate
from .record import COURT, Field, Trajectories

BINS = 256  # between quantiles, for Wasserstein distances
MIN_GROUPS = 20  # fewer are too few to resample
BLOCK_WINDOWS = 4  # a stretch is as long as so many windows, so that few of them reach into the next
STANDING = 0.1  # of the mean real step: a shorter step has no heading worth the name
REALISM_ROLLOUTS = 5  # of each window. With more, the real tracks' own noise is all that is left
STEERING_RATES = ("goal_reached", "goal_held", "goal_reached_unset")


def steering_rates(forced: Tensor, free: Tensor, point: Tensor, reach: float) -> dict[str, Tensor]:
    """Whether a track [B, T, 2] that was sent to `point` [B, 2] comes within `reach`, and ends there.

    `free` tracks had no goal set, and pass by some points anyway.
    """
    near, near_anyway = ((xy - point[:, None]).norm(dim=-1) <= reach for xy in (forced, free))
    return dict(zip(STEERING_RATES, (near.any(1), near[:, -1], near_anyway.any(1)), strict=True))


def displacement_errors(real: Tensor, rollouts: Tensor, present: Tensor) -> dict[str, Weighted]:
    """Over the generated frames alone: the mean distance (ade) and that at the last frame (fde).

    Plain names are of the rollouts' average. "best" takes one rollout for the whole team, and "agent_best"
    one for each agent.
    """
    of_average = _errors((rollouts.mean(0) - real).norm(dim=-1), present)
    figures = {}
    for name, (errors, counts) in _errors((rollouts - real).norm(dim=-1), present).items():  # [K, S, N]
        best = (errors * counts).sum(-1).argmin(0)
        figures[name] = of_average[name]
        figures[f"best_{name}"] = Weighted(errors[best, torch.arange(len(best))], counts)
        figures[f"agent_best_{name}"] = Weighted(errors.amin(0), counts)
    return figures


def baseline_errors(burn_in: Tensor, real: Tensor, present: Tensor) -> dict[str, Weighted]:
    """The errors of standing still and of keeping the last velocity. `real` follows `burn_in`."""
    last = burn_in[:, -1:]
    velocity = last - burn_in[:, -2:][:, :1]
    ahead = torch.arange(1, real.shape[1] + 1, device=real.device)[:, None, None]
    return {
        f"{baseline}_{name}": figure
        for baseline, guess in {"standing": last, "constant_velocity": last + ahead * velocity}.items()
        for name, figure in _errors((guess - real).norm(dim=-1), present).items()
    }


def realism(
    real: np.ndarray,
    rollouts: np.ndarray,
    present: np.ndarray,
    field: Field,
    frame_seconds: float,
    blocks: np.ndarray | None = None,
) -> dict[str, Estimate]:
    """Statistics of single rollouts, the same of real tracks ("real_..."), and the Wasserstein distance of
    their distributions ("..._distance"). Frame 0 is the last one seen, the same in both.

    Intervals take the windows to be independent, or else their `blocks` [S].
    """
    steps = _length(np.diff(real, axis=1))[present[:, 1:] & present[:, :-1]]
    standing = STANDING * float(steps.mean()) if steps.size else 0.0
    actual = _statistics(real, present, field, frame_seconds, standing)
    each = [_statistics(xy, present, field, frame_seconds, standing) for xy in rollouts]
    figures: dict[str, Estimate | None] = {}
    for name, values in actual.items():
        made = np.concatenate([statistics[name] for statistics in each], axis=1)
        for key, sample in {name: made, f"real_{name}": values}.items():
            sums = np.stack([np.nansum(sample, 1, np.float64), (~np.isnan(sample)).sum(1)])
            figures[key] = estimate(by_block(sums.T, blocks).T, rate=name == "out_of_bounds")
        if figures[name] and figures[f"real_{name}"] and name != "out_of_bounds":
            figures[f"{name}_distance"] = wasserstein(values, made, blocks)
    return {name: figure for name, figure in figures.items() if figure}


def spacing(xy: np.ndarray, present: np.ndarray) -> np.ndarray:
    """[S, T, N]: the distance to the nearest other agent; NaN where there is none."""
    xy = np.where(present[..., None], xy, np.nan)
    nearest = np.full(present.shape, np.nan, np.float32)
    for agent in range(1, xy.shape[2]):  # against all before it, which needs no N x N array
        distance = _length(xy[:, :, :agent] - xy[:, :, agent, None])
        np.fmin(nearest[..., :agent], distance, out=nearest[..., :agent])
        nearest[..., agent] = np.fmin.reduce(distance, -1)
    return nearest


def wasserstein(first: np.ndarray, second: np.ndarray, blocks: np.ndarray | None = None) -> Estimate:
    """Between the values of [S, ...] and [S, ...], without NaN. The interval resamples windows or blocks."""
    samples = [each.reshape(len(each), -1) for each in (first, second)]
    quantiles = [np.quantile(each[~np.isnan(each)], np.linspace(0, 1, BINS // 2)) for each in samples]
    edges = np.unique(np.concatenate(quantiles).astype(np.float64))

    def shares(values: np.ndarray) -> np.ndarray:
        """[S, edges]. A value is split between the edges on its two sides, which keeps every mean exact."""
        window, column = np.nonzero(~np.isnan(values))
        place = np.interp(values[window, column], edges, np.arange(len(edges)))
        below, size = window * (len(edges) + 1) + place.astype(int), len(values) * (len(edges) + 1)
        counts = np.bincount(below, 1 - place % 1, size) + np.bincount(below + 1, place % 1, size)
        return counts.reshape(len(values), -1)[:, :-1].astype(np.float32)

    def distance(*counts: np.ndarray) -> float:
        a, b = (each.sum(0, np.float64).cumsum() for each in counts)
        return float(np.abs(a / a[-1] - b / b[-1])[:-1] @ np.diff(edges)) if a[-1] and b[-1] else np.nan

    return bootstrap(distance, *(by_block(shares(each), blocks) for each in samples))


def independent_blocks(tracks: Trajectories) -> np.ndarray:
    """int [S]: windows that may overlap share a block, which is a game, or a stretch of a long scene."""
    names, groups = np.unique(tracks.groups, return_inverse=True)
    if len(names) >= MIN_GROUPS:
        return groups
    return tracks.starts // (BLOCK_WINDOWS * tracks.xy.shape[1]) * len(names) + groups


def by_block(sums: np.ndarray, blocks: np.ndarray | None) -> np.ndarray:
    """[S, ...] -> [blocks, ...], added up."""
    if blocks is None:
        return sums
    order = np.argsort(blocks, kind="stable")
    return np.add.reduceat(sums[order], np.unique(blocks[order], return_index=True)[1])


def _errors(distance: Tensor, present: Tensor) -> dict[str, Weighted]:
    """[..., S, T, N] -> [..., S, N]"""
    mean = (distance * present).sum(-2) / present.sum(1).clamp(min=1)
    return {"ade": Weighted(mean, present.any(1)), "fde": Weighted(distance[..., -1, :], present[:, -1])}


def _statistics(
    xy: np.ndarray, present: np.ndarray, field: Field, frame_seconds: float, standing: float
) -> dict[str, np.ndarray]:
    """[S, values] for each, with NaN for what does not count."""
    xy = np.where(present[..., None], xy, np.nan)
    steps = np.diff(xy, axis=1)
    lengths = _length(steps)
    heading = np.where(lengths > standing, np.arctan2(steps[..., 1], steps[..., 0]), np.nan)
    turns = np.abs(np.diff(heading, axis=1))
    bounds = COURT if field.is_court else field  # the half-way line is no boundary
    outside = ((xy[:, 1:] < bounds.low) | (xy[:, 1:] > bounds.low + bounds.size)).any((2, 3))
    statistics = {
        "speed": lengths / frame_seconds,
        "path_length": lengths.sum(1),
        "turning": np.degrees(np.minimum(turns, 2 * np.pi - turns)),
        "spacing": spacing(xy[:, 1:], present[:, 1:]),
        "out_of_bounds": np.where(present[:, 1:].any(2), outside, np.nan),
    }
    return {name: values.reshape(len(xy), -1) for name, values in statistics.items()}


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(vectors[..., 0]) + np.square(vectors[..., 1]))
