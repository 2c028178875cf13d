"""The task `forecast`, on series of numbers, and `load_predictor` for its runs. Imports no torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...experiment.errors import InputError
from ...experiment.run_folder import RunFolder

if TYPE_CHECKING:
    from .predictor import SeriesPredictor


def load_predictor(run: str | Path) -> "SeriesPredictor":
    """A run's best model, ready to continue series. It reads none of the run's data."""
    if (task := RunFolder.open(run).read_config().get("task")) != "forecast":
        raise InputError(f"{run} is a run of {task or 'a game'}, not of the task forecast.")
    from ..saved import load_run
    from .predictor import SeriesPredictor

    return SeriesPredictor(*load_run(run))  # pyright: ignore[reportArgumentType]
