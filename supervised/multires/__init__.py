"""The task `multires_tensor`, and `load_shot_model` for its runs. Imports no torch."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...experiment.errors import InputError
from ...experiment.run_folder import RunFolder

if TYPE_CHECKING:
    from .shot_model import ShotModel


def load_shot_model(run: str | Path) -> "ShotModel":
    """A run's best model, for new shots in the data's own units. It reads none of the run's data."""
    if (task := RunFolder.open(run).read_config().get("task")) != "multires_tensor":
        raise InputError(f"{run} is a run of {task or 'a game'}, not of the task multires_tensor.")
    from ..saved import load_run
    from .shot_model import ShotModel

    return ShotModel(*load_run(run))  # pyright: ignore[reportArgumentType]
