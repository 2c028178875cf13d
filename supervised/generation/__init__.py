"""The task `generate`, and `load_forecaster` for its runs. Importing this imports no torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...experiment.config import Overrides

if TYPE_CHECKING:
    from .forecaster import Forecaster


def load_forecaster(run: str | Path, overrides: Overrides = None) -> "Forecaster":
    """A run's best model, ready to continue plays. It reads no data until asked, and starts no Ray."""
    from ..saved import load_run_of

    loaded = load_run_of("generate", run, overrides)
    from .forecaster import Forecaster

    return Forecaster(*loaded)
