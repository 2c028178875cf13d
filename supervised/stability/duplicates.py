"""Precision and recall of calling two images near-duplicates when their distance is below a threshold."""

import numpy as np

from ...experiment.statistics import Estimate
from ..figures import bootstrap, estimate


class Pairs:
    """The distances [n, distortions] from each image to its own distorted copies, and to another image's."""

    def __init__(self, own: np.ndarray, other: np.ndarray) -> None:
        self.own, self.other = own, other
        distances = np.concatenate([own, other], 1)
        order = np.argsort(distances, axis=None)  # once, for all resamples
        self._distances = distances.ravel()[order]
        self._image, column = np.divmod(order, distances.shape[1])
        self._is_own = column < own.shape[1]
        self._is_cut = np.diff(self._distances, append=np.inf) > 0  # no threshold parts equal distances

    def threshold(self, precision: float) -> float:
        """The largest that reaches `precision`. If none does, 0."""
        return self._sweep(precision, np.arange(len(self.own)))[0]

    def best_recall(self, precision: float) -> Estimate:
        """With the threshold swept over these very pairs."""
        return bootstrap(lambda images: self._sweep(precision, images)[1], np.arange(len(self.own)))

    def at(self, threshold: float) -> dict[str, Estimate]:
        """There is no precision if no pair passes."""
        true, false = ((distances <= threshold).sum(1) for distances in (self.own, self.other))
        sums = {"precision": (true, true + false), "recall": (true, np.full_like(true, self.own.shape[1]))}
        return {name: found for name, each in sums.items() if (found := estimate(np.stack(each), rate=True))}

    def _sweep(self, precision: float, images: np.ndarray) -> tuple[float, float]:
        """The threshold and recall among `images`, which may repeat."""
        counts = np.bincount(images, minlength=len(self.own))[self._image]
        called, true = counts.cumsum(), (counts * self._is_own).cumsum()
        (precise,) = np.nonzero(self._is_cut & (true >= precision * called))
        if not len(precise):
            return 0.0, 0.0
        return float(self._distances[precise[-1]]), float(true[precise[-1]] / true[-1])
