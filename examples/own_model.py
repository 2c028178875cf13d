"""A model of your own: each agent chooses whether to speak, and hears the loudest of those who do.

huddle train simple_spread model.name=examples/own_model.py:Loudest model.options.cost=0.01
"""

import torch

from huddle.models import Draws, Noise, TeamInput, TeamModule, Thought
from huddle.models.draws import EVERY_SLOT
from huddle.models.encoders import TeamEncoder
from huddle.models.layers import Dense, mlp


class Loudest(TeamModule):
    def build_layers(self) -> None:
        width = self.settings.width
        self.encoder = TeamEncoder(self.team, self.settings)
        self.gate = Dense(width, 2, gain=0.01)
        self.decide = mlp(2 * width, width, layers=1, activation="relu")

    def noise(self) -> dict[str, Noise]:
        # One choice between 2 options for each agent, besides the actions.
        return super().noise() | {"speak": Noise("gumbel", (EVERY_SLOT, 1, 2))}

    def think(self, inputs: TeamInput, draws: Draws) -> Thought:
        hidden = self.encoder(inputs.observations)  # [B, T, N, H]
        # The choice is stored with the rollout, and PPO trains it like an action.
        speaks = draws.categorical("speak", self.gate(hidden).unsqueeze(3), inputs.talks)  # [B, T, N, 1]
        speaks = speaks * inputs.talks.unsqueeze(3)
        heard = (hidden * speaks).amax(2, keepdim=True).expand_as(hidden) * (not self.muted)
        cost = self.settings.options.get("cost", 0.0)
        return Thought(self.decide(torch.cat([hidden, heard], 3)), extra_reward=-cost * speaks.squeeze(3))
