"""A variational RNN (Chung et al., 2015) over many units at once. A unit is an agent, or the whole team.

Tensors are [B, n, ...] for one frame and [B, T, n, ...] for many, with n units.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..cells import GRUCell
from ..layers import Dense, mlp
from .config import GenerativeModelConfig

MIN_STD = 1e-3
Memory = list[Tensor]  # one vector for each layer


class Gaussian(NamedTuple):
    mean: Tensor
    std: Tensor

    def draw(self, noise: Tensor) -> Tensor:
        return torch.addcmul(self.mean, self.std, noise)

    def log_density(self, x: Tensor) -> Tensor:
        return -0.5 * ((x - self.mean) / self.std).square() - self.std.log() - 0.5 * math.log(2 * math.pi)

    def divergence(self, prior: "Gaussian") -> Tensor:
        """KL(self || prior), for each entry."""
        ratio = self.std / prior.std
        return 0.5 * (ratio.square() + ((self.mean - prior.mean) / prior.std).square() - 1) - ratio.log()


class GaussianBlock(nn.Module):
    """Two ReLU layers, then a linear mean and a softplus standard deviation."""

    def __init__(self, inputs: int, width: int, outputs: int, copies: int | None) -> None:
        super().__init__()
        self.hidden = mlp(inputs, width, 2, "relu", copies)
        self.out = Dense(width, 2 * outputs, copies, gain=0.1)

    def forward(self, *parts: Tensor) -> Gaussian:
        mean, spread = self.out(self.hidden(torch.cat(parts, -1))).float().chunk(2, -1)
        return Gaussian(mean, nn.functional.softplus(spread) + MIN_STD)


class StackedGRU(nn.Module):
    def __init__(self, inputs: int, width: int, layers: int, copies: int | None = None) -> None:
        super().__init__()
        self.cells = nn.ModuleList(GRUCell(width, copies) for _ in range(layers))
        self.cells[0].from_input = Dense(inputs, 3 * width, copies)

    def forward(self, x: Tensor, memory: Memory) -> Memory:
        after = []
        for cell, hidden in zip(self.cells, memory, strict=True):
            (x,) = cell(x, (hidden,))
            after.append(x)
        return after


class Sizes(NamedTuple):
    for_latent: int  # what the prior and the encoder read, beside the memory
    for_decoder: int
    moved: int  # a step, as the encoder and the GRU read it
    outputs: int
    copies: int | None  # sets of weights; None if all units share one


class VRNN(nn.Module):
    """Without a latent, it is a GRU with a Gaussian output."""

    def __init__(self, config: GenerativeModelConfig, sizes: Sizes) -> None:
        super().__init__()
        self.latent = latent = config.latent if config.has_latent else 0
        width, memory, copies = config.width, config.memory, sizes.copies
        if latent:
            self.encoder = GaussianBlock(sizes.moved + sizes.for_latent + memory, width, latent, copies)
            self.prior = GaussianBlock(sizes.for_latent + memory, width, latent, copies)
        self.decoder = GaussianBlock(sizes.for_decoder + latent + memory, width, sizes.outputs, copies)
        self.gru = StackedGRU(sizes.moved + latent, memory, config.layers, copies)

    def forward(
        self, for_latent: Tensor, for_decoder: Tensor, moved: Tensor, memory: Memory, noise: Tensor
    ) -> tuple[Gaussian, Tensor, Memory]:
        """Follow real steps: each one's distribution, its divergence [B, T, n], and the last memory.

        Only the encoder and the GRU need a loop over time. The prior and the decoder take all frames at once.
        """
        states, latents, posteriors = [], [], []
        for given, step, eps in zip(for_latent.unbind(1), moved.unbind(1), noise.unbind(1), strict=True):
            states.append(memory[-1])
            if self.latent:
                posteriors.append(self.encoder(step, given, memory[-1]))
            latents.append(posteriors[-1].draw(eps).to(step.dtype) if self.latent else eps.to(step.dtype))
            memory = self.remember(step, latents[-1], memory)
        state, latent = torch.stack(states, 1), torch.stack(latents, 1)
        divergence = noise.new_zeros(noise.shape[:-1])
        if self.latent:
            posterior = Gaussian(*(torch.stack(part, 1) for part in zip(*posteriors, strict=True)))
            divergence = posterior.divergence(self.prior(for_latent, state)).sum(-1)
        return self.decode(for_decoder, latent, state), divergence, memory

    def imagine(self, for_latent: Tensor, memory: Memory, noise: Tensor) -> Tensor:
        """One frame's latent, from the prior."""
        return self.prior(for_latent, memory[-1]).draw(noise) if self.latent else noise

    def decode(self, for_decoder: Tensor, latent: Tensor, state: Tensor) -> Gaussian:
        """A team's latent and state go to each of the agents in `for_decoder`."""
        rows = for_decoder.shape[:-1]
        return self.decoder(for_decoder, latent.expand(*rows, -1), state.expand(*rows, -1))

    def remember(self, moved: Tensor, latent: Tensor, memory: Memory) -> Memory:
        return self.gru(torch.cat([moved, latent], -1), memory)
