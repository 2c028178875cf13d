"""Macro-goals: the cell of the field that an agent is heading for, labelled from its own future."""

from typing import NamedTuple

import numpy as np

from ...experiment.errors import InputError
from .config import GoalConfig
from .record import Field, Trajectories

MAX_GOALS = 10_000
COURT_CELL = 5.0  # feet
COURT_STANDING_SPEED = 3.0  # feet a second, which is half a foot a frame at 6 Hz


class GoalGrid(NamedTuple):
    """Square cells, numbered `rows * column + row`. The outer cells take in all that lies beyond them."""

    x_min: float
    y_min: float
    cell: float
    columns: int
    rows: int

    @classmethod
    def over(cls, field: Field, cell: float | None = None) -> "GoalGrid":
        """The half court gets 9 x 10 cells of 5 ft."""
        cell = cell or (COURT_CELL if field.is_court else float(field.size.max()) / 10)
        columns, rows = (max(1, round(side / cell)) for side in field.size.tolist())
        if columns * rows > MAX_GOALS:
            raise InputError(
                f"goals.cell={cell:g} cuts the field into {columns:,} x {rows:,} goals; "
                f"the limit is {MAX_GOALS:,}."
            )
        return cls(field.x_min, field.y_min, cell, columns, rows)

    @property
    def goals(self) -> int:
        return self.columns * self.rows

    def index(self, xy: np.ndarray) -> np.ndarray:  # pyright: ignore[reportIncompatibleMethodOverride]
        """[..., 2] -> int64 [...]"""
        column = np.clip((xy[..., 0] - self.x_min) / self.cell, 0, self.columns - 1).astype(np.int64)
        row = np.clip((xy[..., 1] - self.y_min) / self.cell, 0, self.rows - 1).astype(np.int64)
        return self.rows * column + row

    def centres(self) -> np.ndarray:
        """float32 [goals, 2]"""
        cells = np.stack(np.divmod(np.arange(self.goals), self.rows), axis=-1)
        return ((cells + 0.5) * self.cell + (self.x_min, self.y_min)).astype(np.float32)


class Labeller(NamedTuple):
    """Fitted on the training data, and then the same for every split."""

    grid: GoalGrid
    standing_step: float  # an agent that moves less from one frame to the next is stationary
    window: int | None = None  # if set, labels come from fixed windows of so many frames

    @classmethod
    def fit(cls, train: Trajectories, config: GoalConfig) -> "Labeller":
        """Unless `config.speed` is set, to stand is to go below 3 ft/s on a court, or half the mean speed."""
        speed = config.speed or (COURT_STANDING_SPEED if train.field.is_court else None)
        step = speed * train.frame_seconds if speed else 0.5 * float(train.step_lengths().mean())
        return cls(
            GoalGrid.over(train.field, config.cell),
            step,
            config.window if config.labels == "window" else None,
        )

    def __call__(self, xy: np.ndarray, present: np.ndarray) -> np.ndarray:
        """[S, T, N, 2], [S, T, N] -> goals int64 [S, T, N]; 0 where absent.

        A label looks ahead, so it is a target for training and never an input to a forecast.
        """
        frames = np.arange(xy.shape[1], dtype=np.int16)[:, None]  # [T, 1]
        last_seen = present.copy()
        last_seen[:, :-1] &= ~present[:, 1:]
        if self.window:
            arrives = last_seen | ((frames + 1) % min(self.window, len(frames)) == 0)
        else:  # the last frame of each stop
            standing = last_seen.copy()
            standing[:, :-1] |= np.linalg.norm(np.diff(xy, axis=1), axis=-1) < self.standing_step
            arrives = last_seen.copy()
            arrives[:, :-1] |= standing[:, :-1] & ~standing[:, 1:]
        arrivals = np.where(arrives, frames, frames[-1])
        next_arrival = np.minimum.accumulate(arrivals[:, ::-1], axis=1)[:, ::-1]
        return np.take_along_axis(self.grid.index(xy), next_arrival, axis=1) * present
