from pathlib import Path

import numpy as np

from . import synthetic
from .config import TrajectoryConfig
from .record import Splits
from .splitting import split


def load_trajectories(data: str | Path | None = None, config: TrajectoryConfig | None = None) -> Splits:
    config = config or TrajectoryConfig()
    windows = getattr(synthetic, str(data or "boids"))(config.sequences, config.window, config.seed)
    return split(windows, np.zeros(len(windows), bool), config)
