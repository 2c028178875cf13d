"""The baseline: an interpolated Kneser-Ney n-gram model, which scores every order of a bag of words.

Kneser-Ney is absolute discounting whose lower orders count the distinct words that precede an n-gram. NLTK's
own class seeks those through its whole table at each query, which would take minutes for one bag. So they
are counted here, once, and NLTK's discounting model does the smoothing and interpolation.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, pairwise, permutations
from typing import Any

import numpy as np
from nltk.lm import AbsoluteDiscountingInterpolated
from nltk.probability import FreqDist

from .corpus import STOP, scrambled


class Counts(dict[tuple[int, ...], FreqDist]):
    """The words that follow each context. It stands in for NLTK's slower `NgramCounter`."""

    def __missing__(self, context: tuple[int, ...]) -> None:
        return None

    @property
    def unigrams(self) -> FreqDist:
        return self[()]


class Followers(FreqDist):
    """Counts that no longer change."""

    def __init__(self, words: list[int], counts: list[int]) -> None:
        dict.update(self, zip(words, counts, strict=True))
        self._N = sum(counts)


def score_orders(text: np.ndarray, bags: np.ndarray, orders: np.ndarray, discount: float) -> np.ndarray:
    """Log-probabilities [B, O] of `bags` [B, N] in `orders` [O, N], by an N-gram model of `text`.

    A bag comes from anywhere in a sentence, so its k-th word is scored by the model of order k.
    """
    size = bags.shape[1]
    models = list(kneser_ney_models(text, bags, discount))
    beginnings = [streams for length in range(size) for streams in permutations(range(size), length + 1)]
    chances = np.empty((len(bags), len(beginnings)))
    for row, bag in zip(chances, bags.tolist(), strict=True):
        row[:] = [
            model.unmasked_score(words[-1], words[:-1])
            for model in models
            for words in permutations(bag, model.order)
        ]
    column = {streams: number for number, streams in enumerate(beginnings)}
    terms = [[column[tuple(streams[: k + 1])] for k in range(size)] for streams in orders.argsort(1).tolist()]
    # A word that the text lacks has no chance in any order, and should not hide what the others say.
    return np.log(chances.clip(1e-30))[:, terms].sum(-1)


def kneser_ney_models(text: np.ndarray, bags: np.ndarray, discount: float) -> Iterator[Any]:
    """The models of order 1 to N. They hold only the contexts that can be made from one of `bags`."""
    words, lower = text.astype(np.int64), {}
    base, hashes, bag_hashes = words.max() + 1, scrambled(words), scrambled(bags)
    # For each n-gram: where it starts, its context's rank, and a hash that ignores the context's order.
    starts = np.flatnonzero(words != STOP)
    ranks, context_hashes = np.zeros_like(starts), np.zeros(len(starts), np.uint64)
    for n in range(1, bags.shape[1] + 1):
        asked = [bag_hashes[:, list(part)].sum(1) for part in combinations(range(bags.shape[1]), n - 1)]
        keep = (words[starts + n - 1] != STOP) & np.isin(context_hashes, asked)
        starts, contexts, context_hashes = starts[keep], ranks[keep], context_hashes[keep]
        keys = contexts * base + words[starts + n - 1]
        _, first, ranks, seen = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        grams = words[starts[first, None] + np.arange(n)]  # [G, n], sorted
        model = AbsoluteDiscountingInterpolated(n, discount, counter=Counts(lower | _by_context(grams, seen)))
        # Or each query would count all the words that follow its context.
        model.estimator._gamma = cache(model.estimator._gamma)
        yield model
        if n < bags.shape[1]:
            lower |= _by_context(grams, np.bincount(np.unique(ranks * base + words[starts - 1]) // base))
        context_hashes = context_hashes + hashes[starts + n - 1]


def _by_context(grams: np.ndarray, counts: np.ndarray) -> dict[tuple[int, ...], FreqDist]:
    if not len(grams):
        return {}
    starts = np.flatnonzero(np.append(True, (grams[1:, :-1] != grams[:-1, :-1]).any(1)))
    words, numbers = grams[:, -1].tolist(), counts.tolist()
    spans = pairwise([*starts.tolist(), len(grams)])
    return {
        tuple(context): Followers(words[start:end], numbers[start:end])
        for context, (start, end) in zip(grams[starts, :-1].tolist(), spans, strict=True)
    }
