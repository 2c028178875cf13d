"""The channels as layers: what an agent sends, and what each then hears. Tensors are [..., N, ...]."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .channels import attention_channel, local_channel, mean_channel, symbol_channel
from .config import ModelConfig
from .layers import Dense, one_hot

OPEN_AT_FIRST = 0.9  # an untrained gate's chance to be open; a closed one teaches nobody to listen


class Links(NamedTuple):
    """Who can hear whom."""

    talks: Tensor  # bool [..., N]
    neighbours: Tensor | None  # int32 [..., N, K], for the local channel


class MeanChannel(nn.Module):
    """CommNet's: each agent sends its hidden vector, and hears the mean of the others'."""

    choice: str | None = None  # the name of what a sender chooses at each exchange, if it chooses anything
    options = 0
    only_averages = True  # delivery never looks into a message, so it may travel in any frame

    def __init__(self, settings: ModelConfig, slots: int) -> None:
        super().__init__()
        self.size = settings.width  # of a message

    def logits(self, hidden: Tensor) -> Tensor:
        """Of the sender's choice. [..., N, H] -> [..., N, 1, options]."""
        raise NotImplementedError

    def prior(self) -> Tensor | None:
        """Added to the logits, as in `Draws.categorical`."""
        return None

    def send(self, hidden: Tensor, chosen: Tensor | None) -> Tensor:
        """[..., N, H], int64 [..., N, 1] -> the messages [..., N, size]."""
        return hidden

    def deliver(self, messages: Tensor, hidden: Tensor, links: Links) -> Tensor:
        """What each agent hears, [..., N, size]."""
        return mean_channel(messages, links.talks)


class LocalChannel(MeanChannel):
    """The mean over the agents within range."""

    def deliver(self, messages: Tensor, hidden: Tensor, links: Links) -> Tensor:
        assert links.neighbours is not None
        return local_channel(messages, links.neighbours)


class DenseChannel(MeanChannel):
    """One dense layer over the whole team: each ordered pair of slots has a matrix of its own."""

    only_averages = False

    def __init__(self, settings: ModelConfig, slots: int) -> None:
        super().__init__(settings, slots)
        self.pairs = Dense(slots * settings.width, slots * settings.width)

    def deliver(self, messages: Tensor, hidden: Tensor, links: Links) -> Tensor:
        sent = torch.where(links.talks.unsqueeze(-1), messages, 0.0)
        return self.pairs(sent.flatten(-2)).unflatten(-1, (-1, self.size))


class DiscreteChannel(MeanChannel):
    """Each agent picks a symbol, and hears which symbols the others picked. No gradient crosses."""

    choice, only_averages = "symbol", False

    def __init__(self, settings: ModelConfig, slots: int) -> None:
        super().__init__(settings, slots)
        self.size = self.options = settings.symbols
        # Symbols depend on the input from the start, so that there is something to listen to.
        self.chooser = Dense(settings.width, self.options, None if settings.share_weights else slots)

    def logits(self, hidden: Tensor) -> Tensor:
        return self.chooser(hidden).float().unsqueeze(-2)

    def send(self, hidden: Tensor, chosen: Tensor | None) -> Tensor:
        assert chosen is not None
        return one_hot(chosen.squeeze(-1), self.options).float()

    def deliver(self, messages: Tensor, hidden: Tensor, links: Links) -> Tensor:
        return symbol_channel(messages, links.talks).to(hidden.dtype)


class GatedChannel(MeanChannel):
    """IC3Net's: each agent chooses whether to send (1) or not (0)."""

    choice, options = "gate", 2
    odds: Tensor

    def __init__(self, settings: ModelConfig, slots: int) -> None:
        super().__init__(settings, slots)
        self.chooser = Dense(settings.width, 2, None if settings.share_weights else slots, gain=0.01)
        odds = torch.tensor([0.0, math.log(OPEN_AT_FIRST / (1 - OPEN_AT_FIRST))])
        self.register_buffer("odds", odds, persistent=False)

    def logits(self, hidden: Tensor) -> Tensor:
        return self.chooser(hidden).float().unsqueeze(-2)

    def prior(self) -> Tensor:
        return self.odds

    def send(self, hidden: Tensor, chosen: Tensor | None) -> Tensor:
        assert chosen is not None
        return torch.where(chosen == 1, hidden, 0.0)


class AttentionChannel(MeanChannel):
    """TarMAC's: a message has a signature, and each listener weighs it by how well that fits its query."""

    only_averages = False

    def __init__(self, settings: ModelConfig, slots: int) -> None:
        super().__init__(settings, slots)
        copies = None if settings.share_weights else slots
        self.heads = settings.attention_heads
        self.address = Dense(settings.width, 2 * self.heads * settings.key_size, copies)

    def deliver(self, messages: Tensor, hidden: Tensor, links: Links) -> Tensor:
        # An empty slot's weight is 0, but 0 times its memory might not be.
        messages = torch.where(links.talks.unsqueeze(-1), messages, 0.0)
        queries, signatures = self.address(messages).unflatten(-1, (2, self.heads, -1)).unbind(-3)
        values = messages.unflatten(-1, (self.heads, -1))
        return attention_channel(queries, signatures, values, links.talks).flatten(-2)


CHANNELS = {
    "mean": MeanChannel,
    "local": LocalChannel,
    "dense": DenseChannel,
    "discrete": DiscreteChannel,
    "gated": GatedChannel,
    "attention": AttentionChannel,
}
