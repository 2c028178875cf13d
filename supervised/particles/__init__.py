"""The task `tracking`, and `load_finder` for its runs. Importing this imports no torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...experiment.config import Overrides
from ...experiment.errors import InputError
from ...experiment.run_folder import RunFolder

if TYPE_CHECKING:
    from .finder import TrackFinder


def load_finder(run: str | Path, overrides: Overrides = None) -> "TrackFinder":
    """A run's best model, ready for new hits. It reads none of the run's data."""
    if (task := RunFolder.open(run).read_config().get("task")) != "tracking":
        raise InputError(f"{run} is a run of {task or 'a game'}, not of tracking.")
    from ..saved import load_run
    from .finder import TrackFinder

    return TrackFinder(*load_run(run, overrides))  # pyright: ignore[reportArgumentType]
