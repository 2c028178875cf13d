"""The task `forecast`, on series of numbers, and `load_predictor` for its runs. Imports no torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...experiment.config import Overrides

if TYPE_CHECKING:
    from .predictor import SeriesPredictor


def load_predictor(run: str | Path, overrides: Overrides = None) -> "SeriesPredictor":
    """A run's best model, ready to continue series. It reads none of the run's data."""
    from ..saved import load_run_of

    loaded = load_run_of("forecast", run, overrides)
    from .predictor import SeriesPredictor

    return SeriesPredictor(*loaded)
