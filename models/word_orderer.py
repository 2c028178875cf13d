"""CommNet over a bag of words: a stream for each word, which finds its place in the sentence."""

from itertools import permutations

import torch
from torch import Tensor, nn

from .cells import ResidualCell
from .channels import mean_channel
from .layers import Dense, one_hot

WORD_SCALE = 0.1  # of an embedding's entries at the start
KEY_SIZES = (64, 16, 16)  # for a word that follows at once, one word on, and anywhere later


def all_orders(size: int) -> Tensor:
    """int64 [size!, size]: the place of each stream, in each order."""
    return torch.tensor(list(permutations(range(size))))


def place_chances(order_scores: Tensor, orders: Tensor) -> Tensor:
    """From the logits of whole orders, each stream's chance of each place. [B, O], [O, N] -> [B, N, N]."""
    places = one_hot(orders, orders.shape[1]).float()
    return torch.einsum("bo,onp->bnp", order_scores.softmax(1), places)


class Exchange(nn.Module):
    """h <- h + f(h, c), where c is the mean of the other streams and f has two layers."""

    def __init__(self, width: int, talks: bool) -> None:
        super().__init__()
        self.talks = talks
        self.cell = ResidualCell(width, "relu", 2 * width, None)
        self.second = ResidualCell(width, "relu", 0, None)
        self.norm = nn.LayerNorm(width)

    def forward(self, hidden: Tensor) -> Tensor:
        heard = mean_channel(hidden, hidden.new_full(hidden.shape[:-1], self.talks, dtype=torch.bool))
        return self.norm(self.second(self.cell(hidden, torch.cat([heard, heard * hidden], -1)), None))


class WordOrderer(nn.Module):
    """Each stream scores its places. With `pairs`, it also emits keys that score who may follow whom."""

    orders: Tensor
    relations: Tensor

    def __init__(
        self,
        words: int,
        endings: int,
        size: int,
        *,
        width: int,
        exchanges: int,
        talks: bool,
        pairs: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(WORD_SCALE * torch.randn(words, width), freeze=False)
        self.endings = nn.Embedding.from_pretrained(WORD_SCALE * torch.randn(endings, width), freeze=False)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)
        self.exchanges = nn.Sequential(*(Exchange(width, talks) for _ in range(exchanges)))
        self.places = Dense(width, size, gain=0.1)
        self.keys = Dense(2 * width, 2 * sum(KEY_SIZES), gain=0.2) if pairs else None
        orders = all_orders(size)
        ahead = orders[:, None] - orders[..., None]  # [O, N, N]: how far the second stream is past the first
        relations = [one_hot(orders, size), *([ahead == 1, ahead == 2, ahead > 0] if pairs else [])]
        self.register_buffer("orders", orders, persistent=False)
        self.register_buffer("relations", torch.stack(relations, 1).flatten(1).T.float(), persistent=False)

    def forward(self, words: Tensor, endings: Tensor) -> tuple[Tensor, Tensor]:
        """int [B, N] twice -> each stream's chance of each place [B, N, N], and each order's logit [B, O]."""
        own = self.words(words) + self.endings(endings)
        if torch.is_autocast_enabled(own.device.type):
            own = own.to(torch.get_autocast_dtype(own.device.type))
        own = self.norm(own) * self.dropout(torch.ones_like(own[:, :1]))  # one mask for a bag is far cheaper
        hidden = self.exchanges(own)
        scores = [self.places(hidden)]
        if self.keys is not None:
            first, second = self.keys(torch.cat([hidden, own], -1)).chunk(2, -1)
            scores += [
                a @ b.mT for a, b in zip(first.split(KEY_SIZES, -1), second.split(KEY_SIZES, -1), strict=True)
            ]
        with torch.autocast(own.device.type, enabled=False):
            order_scores = torch.stack(scores, 1).flatten(1).float() @ self.relations
            if self.keys is None:
                return scores[0].float().softmax(-1), order_scores
            return place_chances(order_scores, self.orders), order_scores
