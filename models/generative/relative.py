"""The default design: agents share weights, look from where they stand, and predict accelerations."""

import torch
from torch import Tensor

from ..layers import Dense, mlp
from . import features
from .config import GenerativeModelConfig
from .design import Design
from .records import LAGS, Layout, Plays, Sight
from .scene import SceneEncoder
from .vrnn import Memory, Sizes

SUMMARY = 16  # what is left of the burn-in, at every later frame


def view_size(config: GenerativeModelConfig) -> int:
    return features.VIEW_SIZE + features.PLACE_SIZE * config.places


class RelativeDesign(Design):
    """A team's one memory and latent read means over its agents, each of which decodes its own step."""

    centres: Tensor | None

    def __init__(self, config: GenerativeModelConfig, layout: Layout) -> None:
        super().__init__(config, layout)
        self.first = layout.seen - 1
        self.register_buffer("scale", torch.full((2,), layout.change_scale), persistent=False)
        self.register_buffer("centres", layout.centres, persistent=False)
        self.scene = SceneEncoder(layout, config.width, config.places)
        self.from_scene = Dense(config.width, SUMMARY + config.layers * config.memory, gain=0.5)
        own = view_size(config) + SUMMARY + (features.goal_size(layout) if config.has_goals else 0)
        self.linear = Dense(own, 2, gain=0.01)
        self.sizes = Sizes(own, own, 2, 2, None)
        if not config.per_agent:
            self.sizes = Sizes(config.width * config.has_latent, own, config.width, 2, None)
            self.team_view = mlp(own, config.width, 1, "relu") if config.has_latent else None
            self.team_step = mlp(view_size(config) + 2, config.width, 1, "relu")

    def begin(self, plays: Plays) -> tuple[Tensor, Memory]:
        both = self.from_scene(self.scene(plays)).tanh()
        summary, memory = both[..., :SUMMARY], both[..., SUMMARY:]
        if not self.config.per_agent:
            memory = _team_mean(memory, plays.present[:, self.first])
        return summary, list(memory.chunk(self.config.layers, -1))

    def view(self, recent: Tensor, present: Tensor, frames: Tensor) -> Tensor:
        unit = self.layout.step_scale
        motion = features.motion(recent, self.layout)
        position, velocity = recent[:, LAGS:] / unit, motion[..., :2]
        parts = [
            motion,
            features.neighbours(position, velocity, present),
            features.clock(frames, self.layout)[:, None].expand(*present.shape, -1),
        ]
        if self.config.places:
            parts.append(features.place(position, velocity, self.low / unit, self.high / unit))
        return torch.cat(parts, -1).clamp_(-features.LIMIT, features.LIMIT)

    def origin(self, recent: Tensor) -> Tensor:
        return 2 * recent[:, LAGS:] - recent[:, LAGS - 1 : -1]

    def conditions(self, sight: Sight, goals: Tensor | None, summary: Tensor) -> tuple[Tensor, Tensor]:
        parts = [sight.view, summary[:, None].expand(*sight.present.shape, -1)]
        if goals is not None:
            parts.append(features.goal(goals, sight, self.centres, self.layout))
        own = torch.cat([part.to(summary.dtype) for part in parts], -1)  # cast once, not at every frame
        if self.config.per_agent:
            return own, own
        return _team_mean(self.team_view(own), sight.present) if self.team_view else own[:, :, :1, :0], own

    def moved(self, step: Tensor, sight: Sight) -> Tensor:
        step = step.clamp(-features.LIMIT, features.LIMIT)
        if self.config.per_agent:
            return step
        return _team_mean(self.team_step(torch.cat([sight.view, step], -1)), sight.present)

    def drift(self, for_decoder: Tensor) -> Tensor:
        """Most of an acceleration is linear in the last ones and in the way to the goal."""
        return self.linear(for_decoder).float()


def _team_mean(values: Tensor, present: Tensor) -> Tensor:
    """[..., N, F] -> [..., 1, F]"""
    weights = present / present.sum(-1, keepdim=True).clamp(min=1)
    return (values * weights[..., None].to(values.dtype)).sum(-2, keepdim=True).to(values.dtype)
