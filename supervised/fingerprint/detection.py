"""How well a score tells attacked images from clean ones."""

import numpy as np

from ...experiment.statistics import Estimate
from ..figures import bootstrap


def auc(attacked: np.ndarray, clean: np.ndarray) -> Estimate:
    """The chance that an attacked image scores higher than a clean one. A tie counts half."""
    scores = np.concatenate([attacked, clean])
    return bootstrap(_rank_auc, scores, np.arange(len(scores)) < len(attacked))


def _rank_auc(scores: np.ndarray, is_attacked: np.ndarray) -> float:
    attacked, clean = scores[is_attacked], np.sort(scores[~is_attacked])
    if not len(attacked) or not len(clean):  # in a resample of very few
        return np.nan
    ranks = np.searchsorted(clean, attacked, "left") + np.searchsorted(clean, attacked, "right")
    return float(ranks.mean() / (2 * len(clean)))
