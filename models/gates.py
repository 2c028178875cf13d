"""A gate: a second distribution over an agent's actions, which the policy's own is multiplied by."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .config import ModelConfig
from .layers import Dense, mlp
from .team import KindShape

LOG_STD_RANGE = (-4.0, 2.0)


class Gate(NamedTuple):
    """Its methods give the Hadamard product with the policy's distribution, renormalised."""

    logits: Tensor | None = None  # [..., K, A]
    mean: Tensor | None = None  # [..., C]
    log_std: Tensor | None = None  # [..., C]

    def times_categorical(self, logits: Tensor) -> Tensor:
        assert self.logits is not None
        return logits + self.logits

    def times_gaussian(self, mean: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
        """Two Gaussian densities multiply to a third, whose precision is the sum of theirs."""
        assert self.mean is not None and self.log_std is not None
        own, gate = (-2 * log_std).exp(), (-2 * self.log_std).exp()
        return (own * mean + gate * self.mean) / (own + gate), -0.5 * (own + gate).log()


class GoalGate(nn.Module):
    """From a goal, as one-hot or as probabilities [..., n, G], to a gate on one kind's actions."""

    def __init__(self, kind: KindShape, settings: ModelConfig) -> None:
        super().__init__()
        copies = settings.head_copies(kind.count)
        self.layers = mlp(settings.goals, settings.width, settings.head_layers, settings.activation, copies)
        width = settings.width if settings.head_layers else settings.goals
        self.options = len(kind.discrete_actions), max(kind.discrete_actions, default=0)  # K, A
        self.logits = self.mean = self.log_std = None
        # Goals differ from the start. If they were alike, neither policy would have a reason to part them.
        if kind.discrete_actions:
            self.logits = Dense(width, self.options[0] * self.options[1], copies)
        if kind.continuous_actions:
            self.mean = Dense(width, kind.continuous_actions, copies)
            self.log_std = Dense(width, kind.continuous_actions, copies, gain=0.01)

    def forward(self, goals: Tensor) -> Gate:
        features, gate = self.layers(goals), Gate()
        if self.logits is not None:
            gate = gate._replace(logits=self.logits(features).float().unflatten(-1, self.options))
        if self.mean is not None and self.log_std is not None:
            log_std = torch.clamp(self.log_std(features).float(), *LOG_STD_RANGE)
            gate = gate._replace(mean=self.mean(features).float(), log_std=log_std)
        return gate
