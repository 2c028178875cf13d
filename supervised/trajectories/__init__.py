"""Tracks of agents on a plane: reading, splitting and goal labels. Imports neither torch nor Ray."""

from .config import GoalConfig, TrajectoryConfig
from .goals import GoalGrid, Labeller
from .loading import check_like_training, load_trajectories
from .record import COURT, HALF_COURT, Field, Role, Splits, Trajectories

__all__ = [
    "COURT",
    "HALF_COURT",
    "Field",
    "GoalConfig",
    "GoalGrid",
    "Labeller",
    "Role",
    "Splits",
    "Trajectories",
    "TrajectoryConfig",
    "check_like_training",
    "load_trajectories",
]
