"""A design says what the networks read and what they predict. The four models are the same in either."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from .config import GenerativeModelConfig
from .records import LAGS, Layout, Plays, Sight
from .vrnn import Memory, Sizes


class Design(nn.Module, ABC):
    """`recent` is [B, LAGS + T, N, 2]: T frames, and the few before them."""

    first: int  # the frame at which memory and goals begin
    sizes: Sizes
    low: Tensor  # [2], of the field
    high: Tensor
    scale: Tensor  # [2]: the next position is `origin` + `scale` x the decoder's output

    def __init__(self, config: GenerativeModelConfig, layout: Layout) -> None:
        super().__init__()
        self.config, self.layout = config, layout
        self.register_buffer("low", torch.tensor(layout.field[:2], dtype=torch.float32), persistent=False)
        self.register_buffer("high", torch.tensor(layout.field[2:], dtype=torch.float32), persistent=False)

    def look(self, recent: Tensor, present: Tensor, start: int, anchor: Tensor) -> Sight:
        """At the frames from `start` on."""
        frames = torch.arange(start, start + present.shape[1], device=present.device)
        with torch.autocast(present.device.type, enabled=False):
            return Sight(self.view(recent, present, frames), recent[:, LAGS:], present, frames, anchor)

    @abstractmethod
    def begin(self, plays: Plays) -> tuple[Tensor, Memory]:
        """Each agent's summary of the burn-in [B, N, C], and the first memory."""

    @abstractmethod
    def view(self, recent: Tensor, present: Tensor, frames: Tensor) -> Tensor:
        """[B, T, N, V]"""

    @abstractmethod
    def origin(self, recent: Tensor) -> Tensor:
        """What the next position is measured from; it broadcasts against [B, T, N, 2]."""

    @abstractmethod
    def conditions(self, sight: Sight, goals: Tensor | None, summary: Tensor) -> tuple[Tensor, Tensor]:
        """What the latent's networks read, and what the decoder reads. `goals` is [B, T, N]."""

    @abstractmethod
    def moved(self, step: Tensor, sight: Sight) -> Tensor:
        """A step [B, T, N, 2], in the decoder's units, as the encoder and the GRU read it."""

    def drift(self, for_decoder: Tensor) -> Tensor | float:
        """What is added to the decoder's mean."""
        return 0.0


class GoalPolicy(nn.Module, ABC):
    """The macro-policy, which all agents share. Its state is a list of tensors whose first axis is B."""

    @abstractmethod
    def begin(self, plays: Plays) -> list[Tensor]: ...

    @abstractmethod
    def forward(
        self, sight: Sight, previous: Tensor, given: Tensor, state: list[Tensor], gumbel: Tensor | None
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """One frame's goals [B, N], their log-probabilities, and the next state.

        `previous` is FREE at first. Goals that are FREE in `given` are drawn with `gumbel` [B, N, G].
        """
