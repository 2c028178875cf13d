"""The task `bag_to_sequence`: find the place of each word of a shuffled run of words."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...experiment.errors import InputError
from ...experiment.extras import require
from ...experiment.statistics import Estimate, mean_interval
from ...models.draws import IMPOSSIBLE
from ...models.word_orderer import WordOrderer, all_orders, place_chances
from ..data import Dataset, Splits
from ..figures import Figures
from ..task import Batch, Stage, Step, Task
from .config import WordOrderConfig
from .corpus import STOP, UNKNOWN, Bags, Lexicon, ending_of, read_corpus, tokens_of

log = logging.getLogger(__name__)

ENDINGS = 1000  # the commonest get an embedding
NGRAM_ORDERS = 2_400_000  # that the baseline scores at a time, which bounds its memory


class WordOrderTask(Task[WordOrderConfig]):
    rates = ("error", "order_error", "chance_error")
    bfloat16_pays = True

    def read(self) -> Splits:
        settings = self.config.dataset
        corpus = read_corpus(
            Path(self.config.data or ""), settings.validation_share, settings.test_share, settings.wrapped
        )
        words = self.keep("words", lambda: corpus.commonest(settings.vocabulary))
        self.keep("endings", lambda: [end for end, _ in Counter(map(ending_of, words)).most_common(ENDINGS)])
        features = self._lexicon.look_up(corpus.words)
        features[STOP] = STOP
        self._training_text = features[corpus.train, 0]
        features = np.column_stack([features, np.bincount(corpus.train, minlength=len(features))])
        splits = Splits(
            Bags(corpus.train, features, settings.words, overlap=True),
            Bags(corpus.validation, features, settings.words, overlap=False),
            Bags(corpus.test, features, settings.words, overlap=False),
        )
        if not any(map(len, vars(splits).values())):
            raise InputError(
                f"{self.config.data} has no run of {settings.words} words within a sentence. Words need "
                "spaces between them. If its sentences run on over line ends, set dataset.wrapped=true."
            )
        for name, bags in vars(splits).items():
            if not len(bags):
                raise InputError(
                    f"{self.config.data} leaves the {name} split no run of {settings.words} words. Give more "
                    "text, or change dataset.validation_share and dataset.test_share."
                )
        return splits

    def stages(self) -> Sequence[Stage]:
        return [Stage(select="error")]

    def build_model(self, stage: Stage) -> nn.Module:
        settings = self.config.model
        return WordOrderer(
            UNKNOWN + 1 + len(self.kept["words"]),
            1 + len(self.kept["endings"]),
            self.config.dataset.words,
            width=settings.width,
            exchanges=settings.exchanges,
            talks=settings.name == "commnet",
            pairs=settings.head == "pairs",
            dropout=settings.dropout,
        )

    def loss(self, model: Any, batch: Batch, step: Step) -> Figures:
        """`fits` [B, N, N] says at which places the text has each stream's word."""
        (words, endings, counts), fits = batch["features"].unbind(-1), batch["fits"]
        if step.training:  # or a rare word's embedding would learn its few sentences by heart
            doubt = self.config.word_dropout
            words = torch.where(step.uniform(words.shape[1]) * (doubt + counts) < doubt, UNKNOWN, words)
        chances, order_scores = model(words, endings)
        if self.config.model.head == "pairs":
            right = fits[:, torch.arange(words.shape[1]), model.orders].all(-1)  # [B, O]
            loss = order_scores.logsumexp(1) - torch.where(right, order_scores, IMPOSSIBLE).logsumexp(1)
        else:  # streams of the same word cannot differ, so each aims at all of its places
            loss = -(chances.clamp(min=1e-30).log() * fits / fits.sum(-1, keepdim=True)).sum((1, 2))
        return {"loss": loss / words.shape[1]} | errors(chances, order_scores, model.orders, fits)

    def score(self, model: Any, batch: Batch, step: Step) -> Figures:
        return {**self.loss(model, batch, step), "chance_error": ~batch["fits"]}

    def test(self, model: Any, data: Dataset) -> dict[str, Estimate]:
        metrics = super().test(model, data)
        if not self.config.evaluation.ngram:
            return metrics
        try:
            require("language", "nltk")
        except InputError as error:
            log.warning("The n-gram baseline is left out. %s", error)
            return metrics
        from .ngram import score_orders

        orders, parts = all_orders(self.config.dataset.words), []
        for rows in np.array_split(np.arange(len(data)), 1 + len(data) * len(orders) // NGRAM_ORDERS):
            bags = data[rows]
            words, discount = bags["features"][..., 0], self.config.evaluation.discount
            scores = torch.tensor(score_orders(self._training_text, words, orders.numpy(), discount)).float()
            parts.append(errors(place_chances(scores, orders), scores, orders, torch.tensor(bags["fits"])))
        for name in parts[0]:
            wrong = torch.cat([part[name] for part in parts]).double().mean(1)
            metrics[f"ngram_{name}"] = mean_interval(wrong.numpy(), rate=True)
        return metrics

    def order(self, model: Any, words: str | Sequence[str]) -> list[str]:
        """The words in their likeliest order. Give a list, or a text with spaces between them."""
        words, size = words.split() if isinstance(words, str) else list(words), self.config.dataset.words
        if len(words) != size:
            raise InputError(f"This model orders {size} words (dataset.words), but got {len(words)}.")
        tokens = [next(iter(tokens_of(word)), "") for word in words]
        features = torch.as_tensor(self._lexicon.look_up(tokens), device=self.device)
        with torch.no_grad():
            _, order_scores = model(*features[None].unbind(-1))
        return [words[stream] for stream in model.orders[order_scores.argmax()].argsort().tolist()]

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(self.kept["words"], self.kept["endings"])


def errors(chances: Tensor, order_scores: Tensor, orders: Tensor, fits: Tensor) -> dict[str, Tensor]:
    """Which words are misplaced, [B, N]: at their own likeliest place, and in the likeliest whole order."""
    places = {"error": chances.argmax(-1), "order_error": orders[order_scores.argmax(1)]}
    return {name: ~fits.gather(2, place.unsqueeze(-1))[..., 0] for name, place in places.items()}
