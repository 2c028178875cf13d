"""The generative model of a team's tracks (Zhan et al., 2019) and its three flat baselines."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from .config import GenerativeModelConfig
from .design import Design, GoalPolicy
from .joint_goals import JointGoals
from .records import FREE, LAGS, Layout, Likelihood, Plays, Sight, with_lags
from .relative import RelativeDesign
from .talk import TalkDesign, TalkGoals
from .vrnn import VRNN, Gaussian, Memory

DESIGNS = {"relative": (RelativeDesign, JointGoals), "talk": (TalkDesign, TalkGoals)}


class TrajectoryModel(nn.Module):
    """The goal of frame t guides the step that arrives at frame t."""

    def __init__(self, config: GenerativeModelConfig, layout: Layout) -> None:
        super().__init__()
        self.config, self.layout = config, layout
        design, goal_policy = DESIGNS[config.design]
        self.design: Design = design(config, layout)
        self.vrnn = VRNN(config, self.design.sizes)
        self.macro: GoalPolicy | None = goal_policy(config, layout) if config.has_goals else None

    def forward(self, plays: Plays, goals: Tensor, normal: Callable[..., Tensor]) -> Likelihood:
        """The likelihood of real plays and labels `goals` [B, T, N]. `normal(*shape)` is [B, *shape]."""
        design, first = self.design, self.design.first
        recent = with_lags(plays.xy)[:, first:-1]
        sight = design.look(recent, plays.present[:, first:-1], first, self.anchor(plays.xy))
        counts = sight.present & plays.present[:, first + 1 :]  # [B, steps, N]
        step = (plays.xy[:, first + 1 :] - design.origin(recent)) / design.scale * counts[..., None]
        goals = goals[:, first + 1 :]

        summary, memory = design.begin(plays)
        for_latent, for_decoder = design.conditions(sight, goals if self.macro else None, summary)
        noise = normal(*for_latent.shape[1:3], self.vrnn.latent)
        moved = design.moved(step, sight).to(for_decoder.dtype)
        decoded, divergence, _ = self.vrnn(for_latent, for_decoder, moved, memory, noise)
        density = self._by_agent(decoded, for_decoder).log_density(step).sum(-1) - design.scale.log().sum()
        divergence = (divergence * (counts if self.config.per_agent else counts.any(-1, keepdim=True))).sum(
            -1
        )
        moves = (density * counts).sum(-1) - divergence
        return Likelihood(
            moves, divergence, counts.sum(-1), *self._goal_likelihood(plays, sight, goals, counts)
        )

    @torch.no_grad()
    def generate(
        self,
        burn_in: Plays,
        frames: int,
        generator: torch.Generator,
        rollouts: int = 1,
        given: Tensor | None = None,
        temperature: float = 1.0,
    ) -> tuple[Tensor, Tensor]:
        """Positions [K, B, frames, N, 2] that follow the burn-in, and their goals [K, B, frames, N].

        `given` [B, N] holds goals that are set, and FREE elsewhere. No label is read: every other goal is
        drawn, those within the burn-in too, with the macro-policy's logits divided by `temperature`.
        """
        design, seen, device = self.design, self.layout.seen, burn_in.xy.device
        if burn_in.xy.shape[1] != seen:
            raise ValueError(f"The burn-in must have {seen} frames, but it has {burn_in.xy.shape[1]}.")

        def copies(tensor: Tensor) -> Tensor:
            return tensor.expand(rollouts, *tensor.shape).flatten(0, 1)  # [K B, ...]

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, device=device)

        summary, memory = design.begin(burn_in)
        summary, memory = copies(summary), [copies(layer) for layer in memory]
        state = [copies(part) for part in self.macro.begin(burn_in)] if self.macro else []
        anchor, present = copies(self.anchor(burn_in.xy)), copies(burn_in.present[:, -1:])
        track = list(copies(with_lags(burn_in.xy)).split(1, 1))  # frame t is at LAGS + t
        goals = free = torch.full(present[:, 0].shape, FREE, device=device)
        given, history = free if given is None else copies(given), []

        for t in range(design.first, seen - 1 + frames):
            recent = torch.cat(track[t : t + LAGS + 1], 1)
            sight = design.look(recent, present, t, anchor)
            if self.macro and (self._chooses(t) or t == seen - 1):
                uniform = torch.rand(*goals.shape, self.layout.goals, generator=generator, device=device)
                gumbel = -temperature * (-uniform.clamp(min=1e-20).log()).log()
                wanted = given if t >= seen - 1 else free
                wanted = wanted if self._chooses(t) else torch.where(wanted == FREE, goals, wanted)
                goals, _, after = self.macro(sight, goals, wanted, state, gumbel)
                state = after if self._chooses(t) else state
            for_latent, for_decoder = design.conditions(
                sight, goals[:, None] if self.macro else None, summary
            )
            noise = normal(*for_latent.shape[:3], self.vrnn.latent)
            if t < seen - 1:
                step = (track[LAGS + t + 1] - design.origin(recent)) / design.scale
                *_, memory = self.vrnn(for_latent, for_decoder, design.moved(step, sight), memory, noise)
            else:
                step, memory = self._draw_step(sight, for_latent, for_decoder, memory, noise, normal)
                track.append(design.origin(recent) + design.scale * step)
                history.append(goals)
        xy, goals = torch.cat(track[LAGS + seen :], 1), torch.stack(history, 1)
        return xy.unflatten(0, (rollouts, -1)), goals.unflatten(0, (rollouts, -1))

    def anchor(self, xy: Tensor) -> Tensor:
        """[B, 1, N, 2]: the origin of each agent's goal cells. Without places, it is the agent itself."""
        last_seen = xy[:, self.layout.seen - 1, None]
        return torch.zeros_like(last_seen) if self.config.places else last_seen

    def _draw_step(
        self,
        sight: Sight,
        for_latent: Tensor,
        for_decoder: Tensor,
        memory: Memory,
        noise: Tensor,
        normal: Callable[..., Tensor],
    ) -> tuple[Tensor, Memory]:
        latent = self.vrnn.imagine(for_latent[:, 0], memory, noise[:, 0])
        decoded = self.vrnn.decode(for_decoder, latent[:, None], memory[-1][:, None])
        step = self._by_agent(decoded, for_decoder).draw(normal(*sight.position.shape))
        return step, self.vrnn.remember(self.design.moved(step, sight)[:, 0], latent, memory)

    def _chooses(self, t: int) -> bool:
        return t == self.design.first or (t + 1) % self.layout.hold == 0

    def _by_agent(self, decoded: Gaussian, for_decoder: Tensor) -> Gaussian:
        """[B, T, N, 2], whether the decoder ran for each agent or once for the team."""
        shape = (*for_decoder.shape[:2], -1, 2)
        return Gaussian(
            (decoded.mean + self.design.drift(for_decoder)).reshape(shape), decoded.std.reshape(shape)
        )

    def _goal_likelihood(
        self, plays: Plays, sight: Sight, goals: Tensor, counts: Tensor
    ) -> tuple[Tensor, Tensor]:
        total = chosen = plays.xy.new_zeros(len(goals))
        if self.macro:
            state, previous = self.macro.begin(plays), torch.full_like(goals[:, 0], FREE)
            for i in range(goals.shape[1]):
                if self._chooses(self.design.first + i):
                    now = sight.at(i)._replace(present=counts[:, i, None])
                    previous, log_probability, state = self.macro(now, previous, goals[:, i], state, None)
                    total, chosen = (
                        total + (log_probability * counts[:, i]).sum(-1),
                        chosen + counts[:, i].sum(-1),
                    )
        return total, chosen
