"""The networks as Zhan et al. (2019) built them: absolute positions, and weights for each agent."""

import torch
from torch import Tensor, nn

from ..layers import Dense, mlp, one_hot
from .config import GenerativeModelConfig
from .design import Design, GoalPolicy
from .records import FREE, LAGS, Layout, Plays, Sight
from .vrnn import Memory, Sizes, StackedGRU


class TalkDesign(Design):
    """Every unit sees the whole team's coordinates. Under goals, only the decoder does."""

    def __init__(self, config: GenerativeModelConfig, layout: Layout) -> None:
        super().__init__(config, layout)
        self.first = 0
        self.register_buffer("scale", self.high - self.low, persistent=False)
        team, agents = 2 * layout.agents, layout.agents
        self.sizes = {
            "rnn_gauss": Sizes(0, 0, team, team, None),
            "vrnn_single": Sizes(team, team, team, team, None),
            "vrnn_indep": Sizes(team, team, 2, 2, agents),
            "macro_vrnn": Sizes(layout.goals, team + layout.goals, 2, 2, agents),
        }[config.name]

    def begin(self, plays: Plays) -> tuple[Tensor, Memory]:
        zeros = plays.xy.new_zeros(len(plays.xy), self.sizes.copies or 1, self.config.memory)
        return zeros[..., :0], [zeros] * self.config.layers

    def view(self, recent: Tensor, present: Tensor, frames: Tensor) -> Tensor:
        team = ((recent[:, LAGS:] - self.origin(recent)) / self.scale).flatten(-2)  # [B, T, 2N]
        return team[:, :, None].expand(*present.shape, -1)

    def origin(self, recent: Tensor) -> Tensor:
        return (self.low + self.high) / 2

    def conditions(self, sight: Sight, goals: Tensor | None, summary: Tensor) -> tuple[Tensor, Tensor]:
        if goals is not None:
            own_goal = one_hot(goals, self.layout.goals).float()
            return own_goal, torch.cat([sight.view, own_goal], -1)
        view = sight.view[:, :, : self.sizes.copies or 1, : self.sizes.for_decoder]
        return view, view

    def moved(self, step: Tensor, sight: Sight) -> Tensor:
        return step if self.config.per_agent else step.flatten(-2)[:, :, None]


class TalkGoals(GoalPolicy):
    """One GRU reads all the goals so far. Each agent's head reads that GRU and the team's coordinates."""

    def __init__(self, config: GenerativeModelConfig, layout: Layout) -> None:
        super().__init__()
        agents, self.width, self.goals = layout.agents, config.goal_width, layout.goals
        self.gru = StackedGRU(agents * self.goals, self.width, config.layers)
        self.heads = nn.Sequential(
            mlp(2 * agents + self.width, self.width, 1, "relu", agents),
            Dense(self.width, self.goals, agents, gain=0.1),
        )

    def begin(self, plays: Plays) -> list[Tensor]:
        return [plays.xy.new_zeros(len(plays.xy), self.width)] * len(self.gru.cells)

    def forward(
        self, sight: Sight, previous: Tensor, given: Tensor, state: list[Tensor], gumbel: Tensor | None
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        shared = state[-1][:, None].expand(*given.shape, -1)
        logits = self.heads(torch.cat([sight.view[:, 0], shared], -1)).float()  # [B, N, G]
        goals = given if gumbel is None else torch.where(given == FREE, (logits + gumbel).argmax(-1), given)
        log_probability = logits.log_softmax(-1).gather(-1, goals[..., None])[..., 0]
        return goals, log_probability, self.gru(one_hot(goals, self.goals).flatten(1).float(), state)
