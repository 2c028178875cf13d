"""Random choices, made from noise that the caller supplies, or replayed from a rollout.

A module draws nothing itself. It is therefore a pure function, which can be compiled and exported, and
whose choices the learner can repeat exactly. Noise of zero gives the most likely choice.
"""

import math
from functools import reduce
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .stability import gaussian_divergence, stability_divergence
from .team import Columns, column_name

IMPOSSIBLE = -1e9  # the logit of an illegal option; finite, so that 0 * log(0) is 0


class Noise(NamedTuple):
    """Noise that a module needs at each step."""

    distribution: Literal["gumbel", "normal"]
    shape: tuple[int, ...]  # after [B, T]; `EVERY_SLOT` stands for N
    replayed: bool = False  # the learner needs it too, as for a latent. A choice's noise is not kept.


EVERY_SLOT = -1


class Choice(NamedTuple):
    """A decision that the policy gradient trains."""

    value: Tensor  # [B, T, n, K]
    log_prob: Tensor  # [B, T, n]
    entropy: Tensor  # [B, T, n]
    mask: Tensor  # bool [B, T, n]: where it counts
    first_slot: int  # where its n slots begin among the team's N
    parameters: tuple[Tensor, ...]  # log-probabilities [B, T, n, K, A], or mean and log deviation

    def over_team(self, part: Tensor, slots: int) -> Tensor:
        """[B, T, n] -> [B, T, N], with 0 where the choice does not count."""
        part = torch.where(self.mask, part, 0.0)
        after = slots - self.first_slot - part.shape[2]
        return pad(part, (self.first_slot, after)) if self.first_slot or after else part

    def divergence(self, other: "Choice") -> Tensor:
        """KL(this distribution || the other's), [B, T, n]."""
        if self.value.is_floating_point():
            return gaussian_divergence(*self.parameters, *other.parameters)
        return stability_divergence(*self.parameters, *other.parameters).sum(-1)


class Draws:
    """Makes and records the named choices of one call of a module."""

    def __init__(self, noise: Columns, replay: Columns, *, probing: bool = False) -> None:
        self.noise = noise
        self.replay = replay
        self.choices: dict[str, Choice] = {}
        self.kept: Columns = {}
        self.probes: Columns | None = {} if probing else None  # columns that only `inspect` asks for

    def probe(self, name: str, value: Tensor, group: str = "probe") -> None:
        """Offer [B, T, N, ...], or [B, T, ...] under a "team/" name, to analyses and exports."""
        if self.probes is not None:
            self.probes[column_name(group, name)] = value.float()

    def pick(self, name: str, logits: Tensor, prior: Tensor | None, steps: int | slice) -> Tensor:
        """What `categorical` will choose at some steps, for a model whose later logits depend on that."""
        if name in self.replay:
            return self.replay[name][:, steps]
        return ((logits if prior is None else logits + prior) + self.noise[name][:, steps]).argmax(-1)

    def keep(self, name: str, value: Tensor) -> Tensor:
        """Store [B, T, N, ...] with the rollout. The learner gets it back, and need not work it out again."""
        self.kept[name] = self.replay.get(name, value)
        return self.kept[name]

    def categorical(
        self, name: str, logits: Tensor, mask: Tensor, first_slot: int = 0, prior: Tensor | None = None
    ) -> Tensor:
        """Pick K times among A options, by the Gumbel-max rule. [B, T, n, K, A] -> int64 [B, T, n, K].

        A `prior` [A] is added to the logits, and the entropy bonus then pulls to it, not to even odds.
        """
        value = self.pick(name, logits, prior, slice(None))
        logits = logits if prior is None else logits + prior
        # Options go first: reductions over a short last axis are several times slower on a CPU.
        log_probs = logits.float().movedim(-1, 0).log_softmax(0)  # [A, B, T, n, K]
        options = torch.arange(logits.shape[-1], device=logits.device).view(-1, 1, 1, 1, 1)
        log_prob = torch.where(options == value, log_probs, 0.0).sum(0).sum(-1)
        surprise = -log_probs if prior is None else prior.view_as(options) - log_probs
        entropy = (log_probs.exp() * surprise).sum(0).sum(-1)
        self.choices[name] = Choice(value, log_prob, entropy, mask, first_slot, (log_probs.movedim(0, -1),))
        if self.probes is not None:
            self.probe(name, log_probs.exp().movedim(0, -1), "probabilities")
        return value

    def gaussian(self, name: str, mean: Tensor, log_std: Tensor, mask: Tensor, first_slot: int = 0) -> Tensor:
        """Draw from a diagonal Gaussian. [B, T, n, C] -> [B, T, n, C]."""
        mean, std = mean.float(), log_std.exp()
        value = self.replay[name] if name in self.replay else (mean + std * self.noise[name]).detach()
        log_scale = (log_std + 0.5 * math.log(2 * math.pi)).expand_as(mean)
        log_prob = -(0.5 * ((value - mean) / std).square() + log_scale).sum(-1)
        entropy = (log_scale + 0.5).sum(-1)
        self.choices[name] = Choice(value, log_prob, entropy, mask, first_slot, (mean, log_std))
        self.probe(name, mean, "mean")
        self.probe(name, std.expand_as(mean), "std")
        return value

    def joint(self, slots: int) -> tuple[Tensor, Tensor, Tensor]:
        """Each agent's log-probability and entropy over its choices, and if it made any. [B, T, N]."""
        parts = [
            [choice.over_team(part, slots) for part in (choice.log_prob, choice.entropy, choice.mask.float())]
            for choice in self.choices.values()
        ]
        log_prob, entropy, made = (reduce(torch.add, terms) for terms in zip(*parts, strict=True))
        return log_prob, entropy, made > 0

    def divergence(self, other: "Draws", slots: int) -> Tensor:
        """How far each agent's distributions are from those of another call, over its choices. [B, T, N]."""
        parts = [
            choice.over_team(choice.divergence(other.choices[name]), slots)
            for name, choice in self.choices.items()
        ]
        return reduce(torch.add, parts)
