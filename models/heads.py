"""From hidden vectors to actions."""

import torch
from torch import Tensor, nn

from .config import ModelConfig
from .draws import IMPOSSIBLE, Draws, Noise
from .gates import Gate
from .layers import Dense, mlp
from .team import KindShape

LOG_STD_RANGE = (-4.0, 1.0)  # in units of half the distance between an action's bounds


class ActionHead(nn.Module):
    """One kind's actions: the choices "<kind>/discrete" and "<kind>/continuous", where it has them."""

    option_index: Tensor
    option_exists: Tensor

    def __init__(self, kind: KindShape, settings: ModelConfig) -> None:
        super().__init__()
        self.kind = kind
        width, copies = settings.width, settings.head_copies(kind.count)
        self.layers = mlp(width, width, settings.head_layers, settings.activation, copies)
        if kind.discrete_actions:
            # K actions, padded to the A options of the widest, are one tensor.
            sizes = torch.tensor(kind.discrete_actions).unsqueeze(1)  # [K, 1]
            options = torch.arange(max(kind.discrete_actions))
            exists = options < sizes  # [K, A]
            self.register_buffer("option_exists", exists, persistent=False)
            self.register_buffer(
                "option_index", (sizes.cumsum(0) - sizes + options) * exists, persistent=False
            )
            self.discrete = Dense(width, exists.numel(), copies, gain=settings.logit_scale)
        if kind.continuous_actions:
            self.mean = Dense(width, kind.continuous_actions, copies, gain=0.01)
            self.spread = nn.Parameter(torch.full_like(self.mean.bias, 0.85))  # a deviation of 0.6

    def noise(self, slots: int) -> dict[str, Noise]:
        needs = {}
        if self.kind.discrete_actions:
            needs[f"{self.kind.name}/discrete"] = Noise("gumbel", (slots, *self.option_exists.shape))
        if self.kind.continuous_actions:
            needs[f"{self.kind.name}/continuous"] = Noise("normal", (slots, self.kind.continuous_actions))
        return needs

    def forward(
        self,
        hidden: Tensor,
        legal: Tensor | None,
        acts: Tensor,
        first_slot: int,
        draws: Draws,
        gate: Gate | None = None,
    ) -> None:
        """hidden [B, T, n, H], legal [B, T, n, sum of the options], acts [B, T, n]."""
        hidden = self.layers(hidden)
        if self.kind.discrete_actions:
            logits = self.discrete(hidden).float().unflatten(-1, self.option_exists.shape)  # [B, T, n, K, A]
            if gate is not None:
                logits = gate.times_categorical(logits)
            if legal is not None:
                logits = torch.where(legal[..., self.option_index], logits, IMPOSSIBLE)
            if len(set(self.kind.discrete_actions)) > 1:
                logits = torch.where(self.option_exists, logits, IMPOSSIBLE)
            draws.categorical(f"{self.kind.name}/discrete", logits, acts, first_slot)
        if self.kind.continuous_actions:
            mean = self.mean(hidden)
            log_std = LOG_STD_RANGE[0] + (LOG_STD_RANGE[1] - LOG_STD_RANGE[0]) * self.spread.sigmoid()
            if gate is not None:
                mean, log_std = gate.times_gaussian(mean, log_std)
            draws.gaussian(f"{self.kind.name}/continuous", mean, log_std, acts, first_slot)
