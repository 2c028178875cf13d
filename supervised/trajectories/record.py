"""The record that every source of tracks is turned into.

S windows, T frames, N agent slots.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from ...experiment.errors import InputError

MAX_POSITIONS = 250_000_000  # S x T x N, which is 2 GB. The largest public basketball set has 67 million.


class Role(IntEnum):
    """Slots are ordered by role. AGENT is anybody whose side is not known."""

    BALL = 0
    OFFENCE = 1
    DEFENCE = 2
    AGENT = 3


class Field(NamedTuple):
    """The rectangle that agents move in. A court is in feet, with a hoop at (5.25, 25)."""

    x_min: float
    y_min: float
    x_max: float
    y_max: float
    is_court: bool = False

    @property
    def low(self) -> np.ndarray:
        return np.array([self.x_min, self.y_min], np.float32)

    @property
    def size(self) -> np.ndarray:
        return np.array([self.x_max - self.x_min, self.y_max - self.y_min], np.float32)


COURT = Field(0, 0, 94, 50, is_court=True)
HALF_COURT = Field(0, 0, 47, 50, is_court=True)


@dataclass(frozen=True)
class Trajectories:
    xy: np.ndarray  # float32 [S, T, N, 2], in the data's own unit; 0 where absent
    present: np.ndarray  # bool [S, T, N]
    roles: np.ndarray  # int [N], of Role
    field: Field
    frame_seconds: float
    groups: np.ndarray  # str [S]: the game or scene. Windows of different groups share no frame
    starts: np.ndarray  # int [S]: the first frame, counted within the group
    labels: np.ndarray | None = None  # int [S], from 0. Boids: 1 if friendly
    names: np.ndarray | None = None  # str [S, N]: what a table calls the agent in each slot; "" if empty
    sequences: np.ndarray | None = None  # str [S]: what a table calls the recording that a window is from
    group_names: np.ndarray | None = None  # str [S]: `groups` as a table writes them, with leading zeros

    def __len__(self) -> int:
        return len(self.xy)

    def take(self, index: np.ndarray | slice) -> Self:
        """Some of the windows, with all the slots."""
        return replace(
            self,
            xy=self.xy[index],
            present=self.present[index],
            groups=self.groups[index],
            starts=self.starts[index],
            labels=None if self.labels is None else self.labels[index],
            names=None if self.names is None else self.names[index],
            sequences=None if self.sequences is None else self.sequences[index],
            group_names=None if self.group_names is None else self.group_names[index],
        )

    def agents(self, slots: np.ndarray) -> Self:
        """Some of the slots, by index or by a mask [N] such as `team`."""
        return replace(
            self,
            xy=self.xy[:, :, slots],
            present=self.present[:, :, slots],
            roles=self.roles[slots],
            names=None if self.names is None else self.names[:, slots],
        )

    @property
    def team(self) -> np.ndarray:
        """bool [N]: the offence, or everybody but the ball where sides are not known."""
        return self.roles == (Role.OFFENCE if Role.OFFENCE in self.roles else Role.AGENT)

    def step_lengths(self) -> np.ndarray:
        """The length of every step that the team takes between two frames, as one flat array."""
        team = self.agents(self.team)
        return np.linalg.norm(np.diff(team.xy, axis=1), axis=-1)[team.present[:, 1:] & team.present[:, :-1]]


class Splits(NamedTuple):
    """They share slots, roles, field and frame rate, and no frame."""

    train: Trajectories
    validation: Trajectories
    test: Trajectories


def check_size(windows: int, frames: int, slots: int) -> None:
    """Call this before making the arrays."""
    if windows * frames * slots > MAX_POSITIONS:
        raise InputError(
            f"The data give {windows:,} windows of {frames} frames and {slots} agents, which is more than "
            f"the limit of {MAX_POSITIONS:,} positions. Raise dataset.stride, or use fewer recordings."
        )
