"""Each agent's expected return. Acting never needs it."""

import torch
from torch import Tensor, nn

from .channels import team_mean
from .config import CHOOSING_CHANNELS, ModelConfig
from .encoders import TeamEncoder
from .layers import Dense, mlp
from .normaliser import Normaliser
from .streams import Streams
from .team import Columns, TeamInput, TeamShape

RETURN_HORIZON = 20  # batches; returns change as the policy improves, so old ones are forgotten
CENTRAL_NETWORK = {"cell": "mlp", "channel": "mean", "exchanges": 2, "egocentric": False}


class Critic(nn.Module):
    """From the policy's hidden vectors [B, T, N, H] to values [B, T, N] in the game's units, and memory."""

    value: Dense  # the last layer, whose output is in standard deviations of the returns

    def __init__(self) -> None:
        super().__init__()
        self.bystander: Dense | None = None
        self.returns = Normaliser(1)

    @torch.no_grad()
    def rescale(self, count: float, mean: Tensor, variance: Tensor) -> None:
        """Follow the scale of the returns, and change the last layers so that the values stay (PopArt)."""
        is_first = self.returns.count == 0  # the untrained values are not worth keeping
        old_mean, old_std = self.returns.mean.clone(), self.returns.std.clone()
        self.returns.update(count, mean, variance, RETURN_HORIZON)
        ratio = torch.where(is_first, 1.0, old_std / self.returns.std)
        for layer in filter(None, (self.value, self.bystander)):
            layer.weight.mul_(ratio)
            layer.bias.mul_(ratio)
        self.value.bias.add_(torch.where(is_first, 0.0, (old_mean - self.returns.mean) / self.returns.std))


class AgentCritic(Critic):
    """A head on the policy's hidden vectors, or on a network of its own.

    A central critic's network hears the whole team, and reads the game's global state where there is one.
    """

    def __init__(self, team: TeamShape, settings: ModelConfig, *, central: bool, has_channel: bool) -> None:
        super().__init__()
        width, copies = settings.width, None if settings.share_weights else team.size
        if central:
            settings = settings.model_copy(update=CENTRAL_NETWORK)
        elif settings.channel in CHOOSING_CHANNELS:  # a critic makes no choices
            settings = settings.model_copy(update={"channel": "mean"})
        self.streams = self.read_state = None
        if central or settings.separate_critic:
            self.encoder = TeamEncoder(team, settings)
            self.streams = Streams(settings, team.size, has_channel=central or has_channel, name="critic_")
        if central and team.state_size:
            self.read_state = mlp(team.state_size, width, 1, settings.activation)
        self.layers = mlp(width, width, settings.head_layers, settings.activation, copies)
        self.value = Dense(width, 1, copies, gain=0.1)
        if team.has_bystanders:
            self.bystander = Dense(width, 1, gain=0.0)

    def forward(self, hidden: Tensor, inputs: TeamInput) -> tuple[Tensor, Columns]:
        memory = {}
        if self.streams is not None:
            encoded = self.encoder(inputs.observations)
            if self.read_state is not None:
                encoded = encoded + self.read_state(inputs.state).unsqueeze(2)
            hidden, memory, *_ = self.streams(encoded, inputs)
        values = self.returns.mean + self.returns.std * self.value(self.layers(hidden)).float()
        if self.bystander is not None:
            # An agent that no longer talks sees nothing, so what it may still earn is read off its team.
            watching = self.returns.std * self.bystander(team_mean(hidden.detach(), inputs.talks)).float()
            values = torch.where(inputs.talks.unsqueeze(-1), values, watching)
        return values.squeeze(-1), memory


class TeamCritic(Critic):
    """One value for a team that shares its reward, from the global state and what the agents have in mind.

    It runs once for the team, and stays as good for an agent that has fallen as for the rest.
    """

    def __init__(self, team: TeamShape, settings: ModelConfig) -> None:
        super().__init__()
        self.layers = mlp(team.state_size + settings.width, 2 * settings.width, 2, settings.activation)
        self.value = Dense(2 * settings.width, 1, gain=0.1)

    def forward(self, hidden: Tensor, inputs: TeamInput) -> tuple[Tensor, Columns]:
        assert inputs.state is not None
        in_mind = team_mean(hidden.detach(), inputs.talks).squeeze(2).float()  # [B, T, H]
        in_mind = nn.functional.rms_norm(in_mind, in_mind.shape[-1:], eps=1e-4)
        value = self.value(self.layers(torch.cat([inputs.state, in_mind], -1))).float()  # [B, T, 1]
        return (self.returns.mean + self.returns.std * value).expand(hidden.shape[:3]).contiguous(), {}
