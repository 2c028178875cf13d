"""Early stopping by the rule of W&B's hyperband, so that a file means the same here and on its server."""

from collections.abc import Iterable

from .file import EarlyTerminate
from .folder import Trial


def falls_behind(trial: Trial, everyone: Iterable[Trial], rule: EarlyTerminate, sign: int) -> bool:
    """Whether `trial` is outside the best 1/eta of all who reached its latest band, itself included."""
    if not trial.at_bands:
        return False
    band = len(trial.at_bands) - 1
    peers = sorted((sign * t.at_bands[band] for t in everyone if len(t.at_bands) > band), reverse=True)
    own = trial.at_bands[band] if rule.strict or trial.best is None else trial.best
    return sign * own < peers[int(len(peers) / rule.eta)]
