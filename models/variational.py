"""Coordinated exploration through a latent that the whole team shares, and its two baselines.

    P(a | s) = ∫ Q(λ | s) Π_i P(a_i | λ, s) dλ

See docs/structured-policies.md.
"""

import torch
from torch import Tensor

from .channels import team_mean
from .commnet import CommNet
from .draws import Draws, Noise
from .holding import hold, schedule
from .layers import Dense
from .team import Columns, TeamInput
from .thought import Thought

LOG_STD_RANGE = (-3.0, 1.0)
LATENT, STEPS_LEFT = "team/latent", "team/latent_left"


class Cloned(CommNet):
    """One policy for all agents, with no latent. It has a channel only if the settings ask for one."""

    def build_layers(self) -> None:
        self.has_channel = self.settings.wants_channel
        super().build_layers()


class Shared(Cloned):
    """A deterministic latent: a function of the team's mean encoding, added to each agent's own."""

    def build_layers(self) -> None:
        super().build_layers()
        width, size = self.settings.width, self.settings.latent_size
        self.latent_mean = Dense(width, size, gain=0.1)
        self.from_latent = Dense(size, width)

    def think(self, inputs: TeamInput, draws: Draws) -> Thought:
        encoded = self.encoder(inputs.observations)  # [B, T, N, H]
        return self.follow(self.latent_mean(self.pool(encoded, inputs)), encoded, inputs, draws)

    def pool(self, encoded: Tensor, inputs: TeamInput) -> Tensor:
        """[B, T, N, H] -> [B, T, H]. Pooling is communication, so muting cuts it."""
        pooled = team_mean(encoded, inputs.talks).squeeze(2)
        return torch.zeros_like(pooled) if self.muted else pooled

    def follow(self, latent: Tensor, encoded: Tensor, inputs: TeamInput, draws: Draws) -> Thought:
        """Every agent thinks on with the same latent [B, T, Z]."""
        draws.probe(LATENT, latent)
        return self.streams(encoded + self.from_latent(latent).unsqueeze(2), inputs, draws)


class Variational(Shared):
    """A Gaussian latent λ = μ + σ ε, with one ε for each game.

    The learner is given the runner's ε, which depends on no weight. PPO's ratios therefore stay exact, and
    the actions' gradients reach μ and σ.
    """  # noqa: RUF002

    def build_layers(self) -> None:
        super().build_layers()
        self.latent_log_std = Dense(self.settings.width, self.settings.latent_size, gain=0.01)

    def noise(self) -> dict[str, Noise]:
        return super().noise() | {LATENT: Noise("normal", (self.settings.latent_size,), replayed=True)}

    def memory_shapes(self) -> dict[str, tuple[int, ...]]:
        held = (
            {LATENT: (self.settings.latent_size,), STEPS_LEFT: ()} if self.settings.latent_steps > 1 else {}
        )
        return super().memory_shapes() | held

    def think(self, inputs: TeamInput, draws: Draws) -> Thought:
        encoded = self.encoder(inputs.observations)  # [B, T, N, H]
        pooled = self.pool(encoded, inputs)
        mean = self.latent_mean(pooled).float()  # [B, T, Z]
        log_std = self.latent_log_std(pooled).float().clamp(*LOG_STD_RANGE)
        noise, memory = self._held(draws.noise[LATENT], inputs)
        thought = self.follow(mean + log_std.exp() * noise, encoded, inputs, draws)
        penalty = self.settings.kl_weight * kl_from_standard_normal(mean, log_std)  # [B, T]
        return thought._replace(
            memory=(thought.memory or {}) | memory, extra_loss=penalty.unsqueeze(2).expand_as(inputs.acts)
        )

    def _held(self, fresh: Tensor, inputs: TeamInput) -> tuple[Tensor, Columns]:
        """The noise in force [B, T, Z], and what must be remembered of it."""
        if self.settings.latent_steps == 1:
            return fresh, {}
        always = torch.ones_like(inputs.start)
        due, left = schedule(inputs.start, always, inputs.memory[STEPS_LEFT], self.settings.latent_steps)
        noise = hold(fresh, due, inputs.memory[LATENT])
        return noise, {LATENT: noise[:, -1], STEPS_LEFT: left}


def kl_from_standard_normal(mean: Tensor, log_std: Tensor) -> Tensor:
    """The ELBO's term KL(Q || N(0, I)) for a diagonal Gaussian Q. [..., Z] -> [...]."""
    return (0.5 * (mean.square() + (2 * log_std).exp() - 1) - log_std).sum(-1)
