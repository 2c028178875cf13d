"""The task `multires_tensor`, and `load_shot_model` for its runs. Imports no torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...experiment.config import Overrides

if TYPE_CHECKING:
    from .shot_model import ShotModel


def load_shot_model(run: str | Path, overrides: Overrides = None) -> "ShotModel":
    """A run's best model, for new shots in the data's own units. It reads none of the run's data."""
    from ..saved import load_run_of

    loaded = load_run_of("multires_tensor", run, overrides)
    from .shot_model import ShotModel

    return ShotModel(*loaded)
