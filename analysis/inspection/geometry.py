"""The shape of a cloud of vectors [R, D]: its main directions, its quiet core and its clusters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances, silhouette_score

FITTED_ROWS, CLUSTERED_ROWS, JUDGED_ROWS = 10_000, 4_000, 1_200
CLUSTERED_COMPONENTS = 32
MOST_CLUSTERS, MOST_SOUGHT = 18, 9
QUIET = 0.2  # of a loud vector's length
LOUD_QUANTILE = 0.99
SILHOUETTE_NOISE = 0.02  # from one sample of rows to another
CLEAR_SILHOUETTE, WEAK_SILHOUETTE, SILHOUETTE_MARGIN = 0.5, 0.25, 0.1


class Projection(NamedTuple):
    points: np.ndarray  # [R, C]: on the principal components, of which there are at least 2
    variance: np.ndarray  # each component's share
    zero: np.ndarray  # [C]: where the vector of zeros lies

    @property
    def dimensions(self) -> int:
        """How many components hold 90% of the variance."""
        return int(np.searchsorted(self.variance.cumsum(), 0.9) + 1) if self.variance.any() else 0


@dataclass(frozen=True)
class Clusters:
    labels: np.ndarray  # [R]: from 0, largest first
    count: int
    silhouette: float  # 1: tight and far apart; 0: they touch
    baseline: float  # the same for one Gaussian cloud of this shape, cut into as many parts
    exact: bool = False  # each is one vector, repeated

    @property
    def strength(self) -> str:
        if self.count < 2:
            return "none"
        if not self.exact and self.silhouette < max(WEAK_SILHOUETTE, self.baseline + SILHOUETTE_MARGIN):
            return "none"
        return "clear" if self.silhouette >= CLEAR_SILHOUETTE else "weak"


def sample(count: int, most: int) -> np.ndarray:
    """Rows in a random but repeatable order."""
    return np.random.default_rng(0).permutation(count)[:most]


def project(vectors: np.ndarray) -> Projection:
    fitted = vectors[sample(len(vectors), FITTED_ROWS)].astype(float)
    if not np.ptp(fitted, axis=0).any():
        return Projection(np.zeros((len(vectors), 2), np.float32), np.zeros(2), np.zeros(2))
    pca = PCA(svd_solver="covariance_eigh").fit(np.pad(fitted, ((0, 0), (0, max(0, 2 - fitted.shape[1])))))
    axes = np.asarray(pca.components_)[:CLUSTERED_COMPONENTS, : vectors.shape[1]].T.astype(np.float32)
    zero = -fitted.mean(0).astype(np.float32) @ axes
    return Projection(vectors @ axes + zero, pca.explained_variance_ratio_, zero)


def loudness(vectors: np.ndarray) -> np.ndarray:
    """Each vector's length, as a share of a loud one's."""
    lengths = np.sqrt(np.einsum("rd,rd->r", vectors, vectors))
    return lengths / (np.quantile(lengths, LOUD_QUANTILE) or lengths.max() or 1)


def resting_point(vectors: np.ndarray) -> np.ndarray:
    """The vector that the others lie closest to, by their median distance."""
    some = vectors[sample(len(vectors), JUDGED_ROWS)]
    return some[np.median(pairwise_distances(some), axis=1).argmin()]


def distinct(vectors: np.ndarray, most: int) -> np.ndarray | None:
    """A label for each row, commonest first, if there are at most so many vectors but for rounding."""
    labels, tolerance = np.full(len(vectors), -1), 1e-4 * np.abs(vectors).max(initial=0)
    left = np.arange(len(vectors))
    if len(vectors) > JUDGED_ROWS and distinct(vectors[sample(len(vectors), JUDGED_ROWS)], most) is None:
        return None
    for label in range(most):
        if len(left):
            same = np.abs(vectors[left] - vectors[left[0]]).max(1) <= tolerance
            labels[left[same]], left = label, left[~same]
    return None if len(left) else _largest_first(labels)


def find_clusters(points: np.ndarray, count: int | None = None) -> Clusters:
    """By k-means. Without a `count`, the largest whose silhouette is about as good as the best."""
    labels = distinct(points, MOST_CLUSTERS if count is None else count)
    if labels is not None:
        return Clusters(labels, int(labels.max(initial=-1)) + 1, 1.0, 0.0, exact=True)
    some = points[sample(len(points), CLUSTERED_ROWS)].astype(float)
    counts = [count] if count else range(2, MOST_SOUGHT + 1)
    distances = pairwise_distances(some[:JUDGED_ROWS])
    fits = [_fit(some, k, distances) for k in counts]
    silhouette, model = [fit for fit in fits if fit[0] >= max(s for s, _ in fits) - SILHOUETTE_NOISE][-1]
    count = len(model.cluster_centers_)
    covariance = np.atleast_2d(np.cov(some.T))
    cloud = np.random.default_rng(0).multivariate_normal(
        some.mean(0), covariance, len(some), check_valid="ignore"
    )
    baseline, _ = _fit(cloud, count, pairwise_distances(cloud[:JUDGED_ROWS]))
    labels = _largest_first(np.asarray(model.predict(points.astype(float))))
    return Clusters(labels, int(labels.max()) + 1, silhouette, baseline)


def _fit(points: np.ndarray, count: int, distances: np.ndarray) -> tuple[float, KMeans]:
    model = KMeans(count, n_init=3, random_state=0).fit(points)  # pyright: ignore[reportArgumentType]
    judged = np.asarray(model.labels_)[: len(distances)]
    can_judge = 1 < len(np.unique(judged)) < len(judged)
    return float(silhouette_score(distances, judged, metric="precomputed")) if can_judge else 0.0, model


def _largest_first(labels: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
