"""What one player sees of a team game, and two ways to encode it.

B tracks, T frames, M other agents. Positions are in the data's own unit.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .layers import mlp

BALL, MATE, OPPONENT, PLAYER = range(4)  # an agent's kind, which is also its plane in a raster
ABSENT = -1
NEAREST = {BALL: 1, MATE: 4, OPPONENT: 5}  # how many of each kind the coordinate encoder reads


class Geometry(NamedTuple):
    low: tuple[float, float]  # the field's corner
    size: tuple[float, float]
    goal_cell: float
    goal_grid: tuple[int, int]  # columns, rows
    action_cell: float  # an action is a step of -reach to +reach such cells along each axis
    reach: int

    @property
    def action_grid(self) -> tuple[int, int]:
        return 2 * self.reach + 1, 2 * self.reach + 1

    def cells(self, step: Tensor) -> Tensor:
        """A step [..., 2] in whole action cells, clipped to the reach."""
        return (step / self.action_cell).round().clamp(-self.reach, self.reach)

    def action(self, cells: Tensor) -> Tensor:
        """[..., 2] -> int64 [...]"""
        x, y = (cells.long() + self.reach).unbind(-1)
        return self.action_grid[1] * x + y

    def cells_of(self, action: Tensor) -> Tensor:
        """[...] -> [..., 2]"""
        side = self.action_grid[1]
        return torch.stack([action // side, action % side], -1).float() - self.reach

    def in_goal_cells(self, xy: Tensor) -> Tensor:
        """Positions [..., 2] on a scale where the goals' centres are at whole numbers."""
        return (xy - xy.new_tensor(self.low)) / self.goal_cell - 0.5


class Scene(NamedTuple):
    player: Tensor  # [B, T, 2]
    last_step: Tensor  # [B, T, 2]: the action that led here, in action cells
    others: Tensor  # [B, T, M, 2]
    kinds: Tensor  # [B, T, M]: BALL, MATE, OPPONENT or ABSENT

    def frames(self, start: int, end: int | None) -> "Scene":
        return Scene(*(part[:, start:end] for part in self))


class RasterEncoder(nn.Module):
    """Two convolutions over four occupancy planes, with `cells` cells along the field's longer side."""

    def __init__(self, geometry: Geometry, cells: int, channels: int, outputs: int) -> None:
        super().__init__()
        self.low, self.cell = geometry.low, max(geometry.size) / cells
        self.shape = [max(1, round(side / self.cell)) for side in geometry.size]
        self.convolutions = nn.Sequential(
            nn.Conv2d(4, channels, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1),
            nn.ReLU(inplace=True),
        )
        self.dense = mlp(2 * channels * math.prod(-(-side // 4) for side in self.shape), outputs, 1, "relu")

    def planes(self, scene: Scene) -> Tensor:
        """[B, T, X, Y, 4]: how many agents of each kind are in each cell, or beyond it at the edge."""
        xy = torch.cat([scene.player.unsqueeze(2), scene.others], 2)
        kinds = nn.functional.pad(scene.kinds, (1, 0), value=PLAYER)
        x, y = ((xy - xy.new_tensor(self.low)) / self.cell).long().unbind(-1)
        columns, rows = self.shape
        index = (x.clamp(0, columns - 1) * rows + y.clamp(0, rows - 1)) * 4 + kinds.clamp(min=0)
        planes = xy.new_zeros(*kinds.shape[:2], columns * rows * 4)
        return planes.scatter_add_(2, index, (kinds != ABSENT).to(xy.dtype)).unflatten(2, (columns, rows, 4))

    def forward(self, scene: Scene) -> Tensor:
        maps = self.convolutions(self.planes(scene).flatten(0, 1).permute(0, 3, 1, 2))  # channels last
        return self.dense(maps.permute(0, 2, 3, 1).reshape(*scene.player.shape[:2], -1))


class CoordinateEncoder(nn.Module):
    """The offsets of the nearest agents of each kind, nearest first. The order of slots plays no part."""

    def __init__(self, geometry: Geometry, outputs: int) -> None:
        super().__init__()
        self.scale = max(geometry.size) / 4
        self.dense = mlp(3 * sum(NEAREST.values()), outputs, 2, "relu")

    def forward(self, scene: Scene) -> Tensor:
        spare = max(0, max(NEAREST.values()) - scene.kinds.shape[2])
        offsets = nn.functional.pad((scene.others - scene.player.unsqueeze(2)) / self.scale, (0, 0, 0, spare))
        kinds = nn.functional.pad(scene.kinds, (0, spare), value=ABSENT)
        distances, parts = offsets.norm(dim=-1), []
        for kind, count in NEAREST.items():
            nearest, slots = distances.masked_fill(kinds != kind, math.inf).topk(count, largest=False)
            seen = nearest.isfinite().unsqueeze(-1)  # [B, T, count, 1]
            parts.append(torch.cat([offsets.take_along_dim(slots.unsqueeze(-1), 2) * seen, seen], -1))
        return self.dense(torch.cat(parts, 2).flatten(2))
