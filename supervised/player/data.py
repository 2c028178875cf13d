"""Windows of tracks as samples of one player each, and the scales that a run takes from its training data."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from torch import Tensor

from ...experiment.errors import InputError
from ...models.player_scene import ABSENT, BALL, MATE, OPPONENT, Geometry, Scene
from ..trajectories import Field, GoalGrid, Labeller, Role, Trajectories
from ..trajectories.rollout_metrics import independent_blocks
from .config import PlayerConfig

SURVEYED_WINDOWS = 4096
REACH_QUANTILE = 0.995


class Scales(NamedTuple):
    """Kept with the weights, so that other data are read as the training data were."""

    field: Field
    frame_seconds: float
    labeller: Labeller
    action_cell: float
    commonest_goal: int

    @classmethod
    def of(cls, train: Trajectories, config: PlayerConfig) -> Self:
        team = train.take(slice(None, None, len(train) // SURVEYED_WINDOWS + 1)).agents(train.team)
        steps = np.diff(team.xy, axis=1)[team.present[:, 1:] & team.present[:, :-1]]
        if not steps.any():
            raise InputError("No player of the training data moves from one frame to the next.")
        reach = np.quantile(np.abs(steps), REACH_QUANTILE) or np.abs(steps).max()
        cell = config.model.action_cell or float(reach) / config.model.reach
        labeller = Labeller.fit(team, config.goals)
        commonest = np.bincount(labeller(team.xy, team.present)[team.present]).argmax()
        return cls(train.field, train.frame_seconds, labeller, cell, int(commonest))

    @classmethod
    def read(cls, kept: list[Any]) -> Self:
        """From the JSON lists that a checkpoint holds."""
        field, frame_seconds, (grid, *rule), *rest = kept
        return cls(Field(*field), frame_seconds, Labeller(GoalGrid(*grid), *rule), *rest)

    def geometry(self, reach: int) -> Geometry:
        field, grid = self.field, self.labeller.grid
        low, size = (field.x_min, field.y_min), (field.x_max - field.x_min, field.y_max - field.y_min)
        return Geometry(low, size, grid.cell, (grid.columns, grid.rows), self.action_cell, reach)


class PlayerTracks:
    """One sample for each window and each member of the team who is there from its start to its end."""

    def __init__(self, tracks: Trajectories, labeller: Labeller) -> None:
        self.tracks, self.labeller = tracks, labeller
        self.windows, self.slots = np.nonzero(tracks.present.all(1) & tracks.team)
        self.kinds = np.select([tracks.team, tracks.roles == Role.BALL], [MATE, BALL], OPPONENT)  # [N]
        self.blocks = independent_blocks(tracks)

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, rows: np.ndarray, /) -> dict[str, np.ndarray]:
        windows, slots = self.windows[rows], self.slots[rows]
        player = self.tracks.xy[windows, :, slots]  # [B, T, 2]
        kinds = np.where(self.tracks.present[windows], self.kinds, ABSENT)  # [B, T, N]
        kinds[np.arange(len(rows)), :, slots] = ABSENT
        used = (kinds != ABSENT).any((0, 1))
        goals = self.labeller(player[:, :, None], np.ones((*player.shape[:2], 1), bool))[..., 0]
        others = self.tracks.xy[windows][:, :, used]
        return {"player": player, "others": others, "kinds": kinds[..., used], "goals": goals} | {
            "block": self.blocks[windows]
        }


def scene_of(batch: Mapping[str, Tensor], geometry: Geometry) -> Scene:
    """Frames 1 to T - 1 of a batch: in frame 0 the last step is not known."""
    player = batch["player"]
    return Scene(
        player[:, 1:], geometry.cells(player.diff(dim=1)), batch["others"][:, 1:], batch["kinds"][:, 1:]
    )
