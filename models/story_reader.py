"""CommNet over a story: a stream for each sentence, which all hear the question and then each other.

Each stream scales its message by a softmax weight, which turns the mean into attention. The sender alone
chooses that weight, so the cost stays linear in the number of sentences.
"""

import torch
from torch import Tensor, nn

from .cells import ResidualCell
from .channels import mean_channel
from .draws import IMPOSSIBLE
from .layers import Dense

WORD_SCALE = 0.3  # of an embedding's entries at the start
OVERLAP = 2.2  # what each word in common with what it heard adds to a stream's first scores
QUIET = 0.1  # the first gain of whatever would blur that overlap
RECENCY_RATE = 3.0  # how much faster than other weights the liking for new sentences is learned


class SentenceEncoder(nn.Module):
    """Half of a sentence's vector starts as its bag of words. The other half marks each word's place."""

    def __init__(self, words: int, longest: int, width: int) -> None:
        super().__init__()
        bag = width // 2
        table = torch.randn(words + 1, width)
        # With orthogonal words, the product of two bags counts the words that they share.
        table[:, :bag] = nn.functional.normalize(nn.init.orthogonal_(torch.empty(words + 1, bag))) * bag**0.5
        table[0] = 0
        self.words = nn.Embedding.from_pretrained(WORD_SCALE * table, freeze=False, padding_idx=0)
        marks = torch.randn(2, longest, width) * (torch.arange(width) >= bag)
        self.from_start, self.from_end = nn.Parameter(1 + marks[0]), nn.Parameter(marks[1].clone())
        self.mix = _quiet_cell(width, 0)

    def forward(self, words: Tensor) -> Tensor:
        """int [U, J], padded with 0 -> [U, H]."""
        last = len(self.from_start) - 1  # longer sentences than any in training share the last mark
        places = torch.arange(words.shape[1], device=words.device)
        from_end = ((words > 0) * places).amax(1, keepdim=True) - places
        marks = self.from_start[places.clamp(max=last)] + torch.embedding(
            self.from_end, from_end.clamp(0, last)
        )
        return self.mix((self.words(words) * marks).sum(1), None)


class Voice(nn.Module):
    """A stream's update, and how loudly it then speaks in each of G parts of its vector."""

    def __init__(self, width: int, parts: int) -> None:
        super().__init__()
        bag = width // 2
        self.cell = _quiet_cell(width, 2 * width)
        self.eagerness = Dense(width, parts, gain=QUIET)
        self.overlap = Dense(width, parts)
        self.overlap.weight.data[:] = (torch.arange(width) < bag) * OVERLAP / (bag * WORD_SCALE**2)
        self.recency = nn.Parameter(torch.zeros(parts))

    def forward(self, hidden: Tensor, heard: Tensor, own: Tensor, log_age: Tensor) -> tuple[Tensor, Tensor]:
        """[R, H] three times and [R, 1] -> the new hidden vectors, and scores [R, G]."""
        match = heard * own
        hidden = self.cell(hidden, torch.cat([heard, match], -1))
        scores = self.eagerness(hidden) + self.overlap(match)
        return hidden, scores - RECENCY_RATE * self.recency * log_age


class StoryReader(nn.Module):
    """Without `talks`, the streams hear the question again in place of each other.

    Without `weighted`, they hear the plain mean of each other. The answer is always pooled by softmax.
    """

    def __init__(
        self,
        words: int,
        answers: int,
        longest: int,
        *,
        width: int,
        exchanges: int,
        parts: int,
        talks: bool,
        weighted: bool = True,
    ) -> None:
        super().__init__()
        self.talks, self.weighted = talks, weighted
        self.encoder = SentenceEncoder(words, longest, width)
        self.age = Dense(3, width, gain=QUIET)
        self.voices = nn.ModuleList(Voice(width, parts) for _ in range(exchanges + 1))
        self.head = Dense(width, answers, gain=0.3)

    def forward(self, words: Tensor, story: Tensor, question: Tensor, gaps: Tensor | None = None) -> Tensor:
        """Logits [B, answers]. `story` [B, N], newest first, and `question` [B] are rows of `words` [U, J].

        Row 0 is padding. Where `gaps` [B, N] is true, a sentence and all before it count as one step older.
        """
        present = Present(story > 0)
        ages = torch.ones_like(story) if gaps is None else 1 + gaps
        age = present.pack(ages.cumsum(1, dtype=torch.float32).unsqueeze(-1))  # [R, 1]
        log_age = age.log()
        sentences = self.encoder(words)
        own = sentences.index_select(0, present.pack(story))  # [R, H]
        heard = sentences.index_select(0, present.pack(question[:, None].expand_as(story)))
        hidden = own + self.age(torch.cat([age / 10, log_age, 2 / age], -1))
        others = present.pack((present.mask.sum(1, keepdim=True) - 1).expand_as(story)).unsqueeze(-1)
        *exchanging, last = self.voices
        for voice in exchanging:
            hidden, scores = voice(hidden, heard, own, log_age)
            if self.talks:  # times the number of listeners, so that a long story dilutes no message
                messages = _weighted(hidden, present.shares(scores) * others) if self.weighted else hidden
                heard = present.pack(mean_channel(present.pad(messages), present.mask))
        hidden, scores = last(hidden, heard, own, log_age)
        return self.head(present.pad(_weighted(hidden, present.shares(scores))).sum(1))


class Present:
    """The R sentences among the [B, N] slots of a batch. Only the channel is given any padding."""

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask
        self.rows = None if mask.all() else mask.flatten().nonzero()[:, 0]

    def pack(self, padded: Tensor) -> Tensor:
        """[B, N, ...] -> [R, ...]"""
        flat = padded.flatten(0, 1)
        return flat if self.rows is None else flat.index_select(0, self.rows)

    def pad(self, packed: Tensor, value: float = 0.0) -> Tensor:
        """[R, H] -> [B, N, H]"""
        if self.rows is not None:
            packed = packed.new_full((self.mask.numel(), packed.shape[1]), value).index_copy_(
                0, self.rows, packed
            )
        return packed.unflatten(0, self.mask.shape)

    def shares(self, scores: Tensor) -> Tensor:
        """A softmax over each story's sentences and a score of 0, so that all may keep quiet. [R, G]."""
        padded = nn.functional.pad(self.pad(scores.float(), IMPOSSIBLE).mT, (0, 1))  # [B, G, N + 1]
        return self.pack(padded.softmax(-1)[..., :-1].mT)


def _weighted(hidden: Tensor, weights: Tensor) -> Tensor:
    """Each of the G parts of [R, H] times its weight, [R, G]."""
    return (hidden.unflatten(1, (weights.shape[1], -1)) * weights.unsqueeze(-1)).flatten(1)


def _quiet_cell(width: int, heard: int) -> ResidualCell:
    cell = ResidualCell(width, "relu", heard, None)
    cell.dense.weight.data *= QUIET
    return cell
