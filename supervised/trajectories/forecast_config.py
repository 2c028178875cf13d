"""The `forecast` section of a trajectory task's config: burn-in, rollouts, and goals that the user sets."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from ...experiment.errors import InputError
from ...experiment.settings import Settings
from .record import Field as Rectangle


class ForecastConfig(Settings):
    seen: int = Field(default=10, ge=1, le=10_000)  # frames of the burn-in
    rollouts: int = Field(default=20, ge=1, le=1000)
    goals: dict[int, tuple[float, float]] = Field(default_factory=dict)  # agent, from 0 -> the point to go to
    play: int | None = Field(default=None, ge=0)  # the one test window to draw or continue


def goal_points(goals: Mapping[int, Sequence[float]], agents: int, field: Rectangle | None) -> np.ndarray:
    """float32 [agents, 2], with NaN where no goal is set. With a field, the points must lie on it."""
    points = np.full((agents, 2), np.nan, np.float32)
    for agent, (x, y) in goals.items():
        if not 0 <= agent < agents:
            raise InputError(f"forecast.goals names agent {agent}, but the agents are 0 to {agents - 1}.")
        if field and not (field.x_min <= x <= field.x_max and field.y_min <= y <= field.y_max):
            raise InputError(
                f"The goal ({x:g}, {y:g}) of agent {agent} is off the field, where x is from {field.x_min:g} "
                f"to {field.x_max:g} and y from {field.y_min:g} to {field.y_max:g}."
            )
        points[agent] = x, y
    return points


def chosen_play(play: int | None, windows: int, seed: int) -> int:
    """The window that `forecast.play` names, or else one that the seed picks."""
    if play is not None and play >= windows:
        raise InputError(f"forecast.play={play}, but the plays are numbered 0 to {windows - 1}.")
    return int(np.random.default_rng(seed).integers(windows)) if play is None else play
