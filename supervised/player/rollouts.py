"""Rollouts of a batch of players, and how near they come to the real tracks and to goals that are set."""

import numpy as np
import torch
from torch import Tensor

from ...experiment.statistics import Estimate
from ...models.player_policy import PlayerPolicy
from ...models.player_rollouts import Holding, roll_out
from ..figures import Figures
from ..task import Batch, Step
from ..trajectories.rollout_metrics import (
    REALISM_ROLLOUTS,
    baseline_errors,
    displacement_errors,
    realism,
    steering_rates,
)
from .config import PlayerForecastConfig
from .data import Scales, scene_of

ROWS = 1024  # tracks that step together


class Rollouts:
    def __init__(self, policy: PlayerPolicy, scales: Scales, config: PlayerForecastConfig) -> None:
        self.policy, self.scales, self.config = policy, scales, config
        self._tracks: list[np.ndarray] = []  # [1 + K, B, 1 + F, 1, 2] for each batch, the real ones first

    def make(
        self, batch: Batch, generator: torch.Generator, count: int, given: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """`count` rollouts [K, B, F, 2] of the frames after the burn-in, and their goals [K, B, F]."""
        seen, labeller, size = self.config.seen, self.scales.labeller, len(batch["player"])
        holding = Holding(labeller.standing_step, labeller.window, self.config.hold, seen - 1)
        made = []
        for rows in (torch.arange(count * size, device=batch["player"].device) % size).split(ROWS):
            past = {name: batch[name][rows, :seen] for name in ("player", "others", "kinds")}
            burn_in, goals = scene_of(past, self.policy.geometry), None if given is None else given[rows]
            others, kinds = batch["others"][rows, seen:], batch["kinds"][rows, seen:]
            made.append(
                roll_out(self.policy, burn_in, others, kinds, generator, holding, goals, self.config.urgency)
            )
        xy, goals = torch.cat([xy for xy, _ in made]), [goals for _, goals in made if goals is not None]
        return xy.unflatten(0, (count, size)), torch.cat(goals).unflatten(0, (count, size)) if goals else None

    def score(self, batch: Batch, step: Step) -> Figures:
        if not self.config.rollouts:
            return {}
        seen, track = self.config.seen, batch["player"].unsqueeze(2)  # [B, T, 1, 2], a team of one
        made = self.make(batch, step.generator, self.config.rollouts)[0].unsqueeze(3)
        real, present = track[:, seen:], torch.ones_like(made[0, ..., 0], dtype=torch.bool)
        both = torch.cat([real[None], made[:REALISM_ROLLOUTS]])
        start = track[:, seen - 1 : seen].expand(len(both), -1, -1, -1, -1)
        self._tracks.append(torch.cat([start, both], 2).cpu().numpy())
        errors = displacement_errors(real, made, present) | baseline_errors(track[:, :seen], real, present)
        figures = {name: each for name, each in errors.items() if not name.startswith("agent_")}
        return figures | (self._steering(batch, made[0, :, :, 0], step) if self.policy.macro else {})

    def realism(self, blocks: np.ndarray) -> dict[str, Estimate]:
        """Of all the batches that were scored, with intervals over their tracks' `blocks`."""
        if not self._tracks:
            return {}
        both = np.concatenate(self._tracks, 1)
        present = np.ones(both.shape[1:-1], bool)
        return realism(both[0], both[1:], present, self.scales.field, self.scales.frame_seconds, blocks)

    def _steering(self, batch: Batch, free: Tensor, step: Step) -> dict[str, Tensor]:
        """Each player is sent to a cell drawn uniformly, and must come within a cell's side of it."""
        grid = self.scales.labeller.grid
        goals = (step.uniform() * grid.goals).long()
        point = torch.as_tensor(grid.centres(), device=goals.device)[goals]  # [B, 2]
        forced = self.make(batch, step.generator, 1, goals)[0][0]
        speed = forced.diff(dim=1).norm(dim=-1) / self.scales.frame_seconds
        return steering_rates(forced, free, point, grid.cell) | {"steered_speed": speed}
