"""Choosing segments with no network, and joining chosen ones into tracks. E segments, of [inner, outer]."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree


def match(segments: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """bool [E]: cheapest first, so that no hit gets two segments on one side. Infinite costs stay out."""
    chosen, waiting = np.zeros(len(cost), bool), np.argsort(cost)[: np.isfinite(cost).sum()]
    sides = 2 * segments + np.arange(2)
    is_taken = np.zeros(sides.max(initial=0) + 1, bool)
    while len(waiting):  # each round takes those that are the cheapest at both their ends
        own, rank = sides[waiting], np.arange(len(waiting))
        best = np.full(len(is_taken), len(waiting))
        np.minimum.at(best, own.ravel(), rank.repeat(2))
        wins = (best[own] == rank[:, None]).all(1)
        chosen[waiting[wins]], is_taken[own[wins]] = True, True
        waiting = waiting[~is_taken[own].any(1)]
    return chosen


def kinks(segments: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """[E]: the least change of direction to a segment that continues it, or that it continues."""
    far = 4 * np.abs(directions).max(initial=1.0)  # the hit is one more coordinate, with steps this long
    inner, outer = (np.column_stack([segments[:, k] * 2.0 * far, directions]) for k in range(2))
    trees = (KDTree(points, balanced_tree=False, compact_nodes=False) for points in (inner, outer))
    onward, back = (
        tree.query(points, distance_upper_bound=far)[0]
        for tree, points in zip(trees, (outer, inner), strict=True)
    )
    return np.minimum(onward, back)


def tracks(segments: np.ndarray, hits: int) -> np.ndarray:
    """int [hits]: a number that connected hits share, or -1 for a hit with no segment."""
    links = coo_array((np.ones(len(segments), bool), tuple(segments.T)), shape=(hits, hits))
    part, is_joined = connected_components(links, directed=False)[1], np.isin(np.arange(hits), segments)
    numbers = np.full(hits, -1)
    numbers[is_joined] = np.unique(part[is_joined], return_inverse=True)[1]
    return numbers
