"""A player's policy runs on from a burn-in, among others who move as they were recorded."""

from typing import NamedTuple

import torch
from torch import Tensor

from .player_policy import PlayerPolicy
from .player_scene import Scene


class Holding(NamedTuple):
    """When a goal is drawn anew: at the end of a fixed window, or else after a stop or `longest` frames."""

    standing_step: float
    window: int | None
    longest: int
    first_frame: int  # the number, within its window of data, of the burn-in's last frame

    def is_over(self, step: Tensor, frames_generated: int) -> Tensor:
        """bool [B], from the last step [B, 2]."""
        if self.window:
            return step.new_full(step.shape[:1], (self.first_frame + frames_generated) % self.window) == 0
        return (step.norm(dim=-1) < self.standing_step) | (frames_generated % self.longest == 0)


@torch.no_grad()
def roll_out(
    policy: PlayerPolicy,
    burn_in: Scene,
    others: Tensor,
    kinds: Tensor,
    generator: torch.Generator,
    holding: Holding,
    given: Tensor | None = None,
    urgency: float = 1.0,
) -> tuple[Tensor, Tensor | None]:
    """The player's next F positions [B, F, 2], and the goal of each step [B, F] if the policy has goals.

    `others` [B, F, M, 2] and `kinds` [B, F, M] are those frames' other agents; a step sees only the frame
    that it starts from. Goals are `given` [B], or else the macro-policy's own, drawn and held.
    `urgency` multiplies the change that a given goal makes to the logits.
    """
    geometry, scene = policy.geometry, burn_in
    micro_memory = macro_memory = goal = guess = None  # the goal is [B, 1], the guess [B, 1, G]
    positions, goals = [], []
    for frame in range(others.shape[1]):
        now = scene.frames(-1, None)
        features, micro_memory = policy.micro(scene, micro_memory)
        if policy.macro is not None:
            logits, macro_memory = policy.goal_logits(scene, macro_memory)
            guess = logits[:, -1:].softmax(-1)
            if given is not None:
                goal = given[:, None]
            else:
                is_over = holding.is_over(now.last_step[:, 0] * geometry.action_cell, frame)
                drawn = _draw(guess, generator)
                goal = drawn if goal is None else torch.where(is_over[:, None], drawn, goal)
        logits = policy.action_logits(features[:, -1:], now, goal)
        if given is not None:
            logits = policy.action_logits(features[:, -1:], now, guess).lerp(logits, urgency)
        step = geometry.cells_of(_draw(logits.softmax(-1), generator))
        position = now.player + step * geometry.action_cell
        scene = Scene(position, step, others[:, frame, None], kinds[:, frame, None])
        positions.append(position)
        if goal is not None:
            goals.append(goal)
    return torch.cat(positions, 1), torch.cat(goals, 1) if goals else None


def _draw(probabilities: Tensor, generator: torch.Generator) -> Tensor:
    """[..., classes] -> [...], with one random number each; torch.multinomial takes one for each class."""
    cumulative = probabilities.cumsum(-1)
    chance = torch.rand(*cumulative.shape[:-1], 1, generator=generator, device=cumulative.device)
    return torch.searchsorted(cumulative, chance * cumulative[..., -1:]).squeeze(-1)
