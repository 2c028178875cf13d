"""Each agent's summary of the burn-in: its own track, and those of the ball and the players near it."""

import torch
from torch import Tensor, nn

from ..layers import Dense, mlp, one_hot
from . import features
from .records import Layout, Plays

TEAM, ROLES = 2, 3  # after the ball and the opponents
NEAREST = 11  # with the agent itself, which is everybody on a basketball court
MAX_STEPS = 16  # of the burn-in, counted from its end


class SceneEncoder(nn.Module):
    roles: Tensor  # [N + M]
    edges: Tensor  # [2, 2]

    def __init__(self, layout: Layout, width: int, places: bool) -> None:
        super().__init__()
        self.layout, self.places, self.steps = layout, places, min(layout.seen - 1, MAX_STEPS)
        self.register_buffer("roles", torch.tensor(layout.other_roles, dtype=torch.long), persistent=False)
        self.register_buffer("edges", torch.tensor(layout.field).float().view(2, 2), persistent=False)
        link = max(width // 3, 1)
        inputs = 2 * self.steps + ROLES + 2 * places
        self.track = nn.Sequential(mlp(inputs, width, 1, "relu"), Dense(width, width, gain=0.7))
        self.link, self.ends = Dense(6, link), Dense(width, 2 * link, gain=0.5)
        self.mix = nn.Sequential(
            mlp(width + ROLES * link, 2 * width, 1, "relu"), Dense(2 * width, width, gain=0.3)
        )

    def forward(self, plays: Plays) -> Tensor:
        """[B, N, width], from the first `seen` frames alone."""
        seen, agents = self.layout.seen, plays.xy.shape[2]
        xy = torch.cat([plays.xy[:, :seen], plays.others], 2)[:, seen - 1 - self.steps :]  # [B, ., N + M, 2]
        present = torch.cat([plays.present[:, seen - 1], plays.others_present], 1)
        roles = one_hot(nn.functional.pad(self.roles, (agents, 0), value=TEAM), ROLES) & present[..., None]
        steps = (xy.diff(dim=1) / self.layout.step_scale).clamp(-features.LIMIT, features.LIMIT) / 2
        where = [features.on_field(xy[:, -1], *self.edges)] if self.places else []
        track = self.track(torch.cat([steps.transpose(1, 2).flatten(2), roles, *where], -1))  # [B, N + M, W]

        position = xy[:, -1] / (self.layout.step_scale * features.FAR)
        state = torch.cat([position, steps[:, -1] if self.steps else torch.zeros_like(position)], -1)
        apart = features.squared_distances(position)[:, :agents].masked_fill(~present[:, None], torch.inf)
        nearest = apart.topk(min(NEAREST, xy.shape[2]), largest=False).indices  # [B, N, K]
        windows = torch.arange(len(xy), device=xy.device)[:, None, None]
        offset = (state[windows, nearest] - state[:, :agents, None]).clamp(-features.LIMIT, features.LIMIT)
        distance = features.length(offset[..., :2])
        geometry = torch.cat([offset, distance, 2 * (-3 * distance).exp()], -1)
        receiver, sender = self.ends(track).chunk(2, -1)
        links = (self.link(geometry) + receiver[:, :agents, None] + sender[windows, nearest]).relu()

        counts = roles[windows, nearest].transpose(2, 3).to(links.dtype)  # [B, N, ROLES, K]
        heard = (counts / counts.sum(-1, keepdim=True).clamp(min=1)) @ links  # a mean for each role
        own = track[:, :agents]
        return (own + self.mix(torch.cat([own, heard.flatten(2)], -1))).relu()
