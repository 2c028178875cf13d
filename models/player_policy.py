"""The hierarchical policy network of Zheng, Yue and Lucey (2016) for one player, and its flat baselines.

A micro-policy gives the next step, and a macro-policy the cell that the player is heading for. The goal
becomes a mask over steps, and the player acts on the product of the mask and the micro-policy.
B tracks, T frames, H width, A actions, G goals.
"""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from .gates import Gate
from .layers import Dense, mlp
from .player_scene import Geometry, Scene

Variant = Literal["attention", "concatenation", "gru_cnn", "cnn"]
Encoder = Callable[[int], nn.Module]  # makes a scene's encoder with so many outputs
Memory = Tensor | tuple[Tensor, Tensor] | None
CELLS = {"gru": nn.GRU, "lstm": nn.LSTM}
HIERARCHIES = ("attention", "concatenation")
GOAL_FEATURES = 8  # see `PlayerPolicy._goal_features`


class GridHead(nn.Module):
    """Logits over the cells of a grid: a free one for each, plus a peak near an anchor.

    The next step is much like the last, and a goal is often the cell underfoot. The peak spares the
    network from learning that once for each cell.
    """

    def __init__(self, width: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.grid = grid
        self.free = Dense(width, grid[0] * grid[1], gain=0.1)
        self.peak = Dense(width, 5, gain=0.1)  # shift (2), sharpness (2), bonus for the anchor's own cell

    def forward(self, features: Tensor, anchor: Tensor) -> Tensor:
        """[..., H] and the anchor [..., 2], in cells from the first one's centre -> [..., cells]"""
        shift, sharpness, bonus = self.peak(features).float().split([2, 2, 1], -1)
        centre, sharpness = anchor + shift, sharpness.clamp(max=4).exp()
        along, own = [], []
        for axis, cells in enumerate(self.grid):
            distance = torch.arange(cells, device=anchor.device) - centre[..., axis, None]
            along.append(-sharpness[..., axis, None] * (distance.square() + 0.25).sqrt())
            own.append(anchor[..., axis, None].round().long().clamp(0, cells - 1))
        logits = self.free(features) + (along[0].unsqueeze(-1) + along[1].unsqueeze(-2)).flatten(-2)
        return logits.scatter_add(-1, self.grid[1] * own[0] + own[1], bonus)


class Branch(nn.Module):
    """An encoder, a recurrent cell unless it is None, and a head. It is either of the two policies."""

    def __init__(
        self, encoder: Encoder, cell: str | None, width: int, geometry: Geometry, grid: tuple[int, int]
    ) -> None:
        super().__init__()
        self.encoder, self.geometry = encoder(width // 2), geometry
        self.own = mlp(4, width - width // 2, 1, "relu")
        self.cell = CELLS[cell](width, width, batch_first=True) if cell else None
        self.dense = mlp(width, width, 1 if cell else 3, "relu")
        self.head = GridHead(width, grid)

    def forward(self, scene: Scene, memory: Memory = None) -> tuple[Tensor, Memory]:
        """The head's input [B, T, H], and the memory after the last frame."""
        low, size = (scene.player.new_tensor(each) for each in self.geometry[:2])
        own = torch.cat([4 * (scene.player - low) / size - 2, 4 * scene.last_step / self.geometry.reach], -1)
        features = torch.cat([self.encoder(scene), self.own(own)], -1)
        if self.cell is not None:
            with torch.autocast(features.device.type, enabled=False):
                recalled, memory = self.cell(features.float(), memory)
            features = features + recalled
        return self.dense(features), memory


class PlayerPolicy(nn.Module):
    """Its parts `micro`, `macro` and `join` are trained one after the other. A flat variant has the first."""

    centres: Tensor

    def __init__(self, variant: Variant, geometry: Geometry, encoder: Encoder, cell: str, width: int) -> None:
        super().__init__()
        self.variant, self.geometry = variant, geometry
        self.micro = Branch(
            encoder, None if variant == "cnn" else cell, width, geometry, geometry.action_grid
        )
        self.macro = self.join = None
        if variant in HIERARCHIES:
            self.macro = Branch(encoder, cell, width, geometry, geometry.goal_grid)
            actions = geometry.action_grid[0] * geometry.action_grid[1]
            inputs, outputs = (0, actions) if variant == "attention" else (width, width)
            hidden = mlp(GOAL_FEATURES + inputs, width, 2, "relu")
            self.join = nn.Sequential(*hidden, Dense(width, outputs, gain=0.1))
        centres = torch.cartesian_prod(*(torch.arange(float(cells)) for cells in geometry.goal_grid))
        self.register_buffer("centres", centres, persistent=False)  # [G, 2], in goal cells

    def goal_logits(self, scene: Scene, memory: Memory = None) -> tuple[Tensor, Memory]:
        """[B, T, G], and the macro-policy's memory."""
        assert self.macro is not None
        features, memory = self.macro(scene, memory)
        return self.macro.head(features, self.geometry.in_goal_cells(scene.player)), memory

    def action_logits(self, features: Tensor, scene: Scene, goals: Tensor | None) -> Tensor:
        """[B, T, A] from the micro-policy's features. With no goals, the micro-policy acts alone.

        Goals are indices [B, T] or probabilities [B, T, G].
        """
        if goals is not None and self.join is not None and self.variant == "concatenation":
            features = features + self.join(torch.cat([features, self._goal_features(scene, goals)], -1))
        logits = self.micro.head(features, scene.last_step + self.geometry.reach)
        if goals is not None and self.variant == "attention":
            return self.mask(scene, goals).times_categorical(logits)
        return logits

    def mask(self, scene: Scene, goals: Tensor) -> Gate:
        assert self.join is not None
        return Gate(logits=self.join(self._goal_features(scene, goals)).float())

    def to_goal(self, scene: Scene, goals: Tensor) -> Tensor:
        """From the player to the centres of goals [B, T], in goal cells: [B, T, 2]."""
        return self.centres[goals] - self.geometry.in_goal_cells(scene.player)

    def _goal_features(self, scene: Scene, goals: Tensor) -> Tensor:
        """The goal as seen from the player, averaged over its probabilities, and the player's last step."""
        if goals.is_floating_point():
            centres, weights = self.centres, goals.float()
        else:
            centres, weights = self.centres[goals].unsqueeze(-2), torch.ones_like(scene.player[..., :1])
        here = self.geometry.in_goal_cells(scene.player)
        x, y = (centres[..., axis] - here[..., axis, None] for axis in range(2))  # [B, T, G or 1]
        distance = torch.hypot(x, y)
        near = 2 / (distance + 0.5)
        # Direction, offset and distance; the last tells one goal from a broad guess with the same mean.
        seen = [
            (weights * each).sum(-1) for each in (near * x, near * y, x / 3, y / 3, distance.log1p(), weights)
        ]
        return torch.cat([torch.stack(seen, -1), 4 * scene.last_step / self.geometry.reach], -1)
