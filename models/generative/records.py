"""What a generative model is told about its data, what it reads, and what it returns."""

from typing import NamedTuple

import torch
from torch import Tensor

LAGS = 3  # frames before the present one that an agent looks at
FREE = -1  # in place of a goal: the macro-policy chooses


class Layout(NamedTuple):
    agents: int
    other_roles: tuple[int, ...]  # of those who are seen and not modelled: 0 the ball, 1 an opponent
    seen: int  # frames of the burn-in
    window: int  # frames of a training sequence, with the burn-in
    field: tuple[float, float, float, float]  # x_min, y_min, x_max, y_max
    step_scale: float  # the root mean square of a step along one axis
    change_scale: float  # and of its change from one frame to the next
    goals: int
    centres: Tensor | None  # [G, 2]; None if goals are labels with no place
    cell: float
    hold: int  # goals are chosen at multiples of so many frames; 1: they may change at any frame

    def frames_left(self, frames: Tensor) -> Tensor:
        """From each of `frames` to the end of the goal that guides the step after it."""
        return self.hold - (frames + 1) % self.hold


class Plays(NamedTuple):
    """An absent agent's position may be anything finite."""

    xy: Tensor  # [B, T, N, 2]
    present: Tensor  # bool [B, T, N]
    others: Tensor  # [B, seen, M, 2]
    others_present: Tensor  # bool [B, M]


class Sight(NamedTuple):
    """What agents know at some frames, none of it from a later frame."""

    view: Tensor  # [B, T, N, V]
    position: Tensor  # [B, T, N, 2]
    present: Tensor  # bool [B, T, N]
    frames: Tensor  # [T]
    anchor: Tensor  # [B, 1, N, 2]: the origin of each agent's goal cells

    def at(self, index: int) -> "Sight":
        one = slice(index, index + 1)
        return Sight(
            self.view[:, one], self.position[:, one], self.present[:, one], self.frames[one], self.anchor
        )


class Likelihood(NamedTuple):
    """Nats, with positions in the data's own unit."""

    moves: Tensor  # [B, steps]: a lower bound on each step of the team, given the goals
    divergence: Tensor  # [B, steps]: the part of the bound's loss that the latents cost
    moved: Tensor  # [B, steps]: how many agents took the step
    goals: Tensor  # [B]: of all goals, each given what came before it
    chosen: Tensor  # [B]: how many goals these are


def with_lags(xy: Tensor) -> Tensor:
    """[B, T, N, 2] -> [B, LAGS + T, N, 2]. Agents are taken to have stood still before the first frame."""
    return torch.cat([xy[:, :1].expand(-1, LAGS, -1, -1), xy], 1)
