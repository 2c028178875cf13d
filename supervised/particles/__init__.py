"""The task `tracking`, and `load_finder` for its runs. Importing this imports no torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...experiment.config import Overrides

if TYPE_CHECKING:
    from .finder import TrackFinder


def load_finder(run: str | Path, overrides: Overrides = None) -> "TrackFinder":
    """A run's best model, ready for new hits. It reads none of the run's data."""
    from ..saved import load_run_of

    loaded = load_run_of("tracking", run, overrides)
    from .finder import TrackFinder

    return TrackFinder(*loaded)
