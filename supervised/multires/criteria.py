"""When a level has learned what it can. The tallies lie in a task's `kept`, so that a run resumes exactly."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import entr

from .config import RefineConfig

FEWEST_SIGNS = 10  # a weight counts once it has had so many gradients that were not zero
TALLY, STATISTICS = "gradient_tally", "gradient_statistics"


def forget(kept: dict[str, Any]) -> None:
    kept.pop(TALLY, None)
    kept.pop(STATISTICS, None)


def tally(kept: dict[str, Any], config: RefineConfig, gradient: np.ndarray) -> None:
    """Add an update's gradient of the court's weights: its sum, or how often it was up and down."""
    flat = gradient.reshape(-1)
    parts = [flat > 0, flat < 0] if config.criterion == "sign_entropy" else [flat]
    for total, part in zip(
        kept.setdefault(TALLY, np.zeros((len(parts), len(flat)), np.float32)), parts, strict=True
    ):
        total += part


def is_time_to_refine(
    kept: dict[str, Any], config: RefineConfig, history: Sequence[Mapping[str, float]]
) -> bool:
    """Asked after each validation. The gradient's statistics cover the updates since the one before."""
    if config.criterion == "budget":
        return False
    if config.criterion == "sign_entropy":
        return _signs_disagree(kept, config)
    if config.criterion == "loss":
        values = [figures["loss"] for figures in history]
    else:
        values = kept.setdefault(STATISTICS, [])
        if TALLY in kept:
            values.append(_statistic(config.criterion, kept.pop(TALLY)[0]))
    return len(values) > 1 and values[-1] > values[-2] * (1 - config.tolerance)


def _statistic(criterion: str, gradient: np.ndarray) -> float:
    if criterion == "gradient_norm":
        return float(gradient @ gradient)
    if criterion == "gradient_variance":
        return float(gradient.var())
    size = np.abs(gradient)
    return float(entr(size / (size.sum() or 1.0)).sum())


def _signs_disagree(kept: dict[str, Any], config: RefineConfig) -> bool:
    """A weight that is pulled both ways equally often has settled, and only finer cells can do better."""
    up, down = kept.get(TALLY, np.zeros((2, 0)))
    counted = up + down >= FEWEST_SIGNS
    if not counted.any():
        return False  # the tally goes on
    del kept[TALLY]
    share = up[counted] / (up + down)[counted]
    bits = (entr(share) + entr(1 - share)) / np.log(2)
    return bool((bits > config.entropy).mean() > config.disagreeing)
