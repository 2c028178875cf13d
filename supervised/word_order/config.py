"""The settings of the task `bag_to_sequence`. Imports no torch."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from ...experiment.errors import InputError
from ...experiment.settings import Settings
from ..config import SupervisedConfig, TestConfig

EXPECTED = "plain text in UTF-8: one file, or a folder or archive of .txt files, each a document"


class OrdererConfig(Settings):
    name: Literal["commnet", "independent"] = "commnet"
    head: Literal["pairs", "places"] = "pairs"  # places: each stream names its place, and no more
    width: int = Field(default=128, ge=2, le=4096)
    exchanges: int = Field(default=2, ge=0, le=16)
    dropout: float = Field(default=0.1, ge=0, lt=1)  # of the embeddings


class TextConfig(Settings):
    words: int = Field(default=5, ge=2, le=7)  # in a bag. Every order of them is scored
    vocabulary: int = Field(default=20_000, ge=1, le=1_000_000)
    wrapped: bool | None = None  # whether sentences run on over line ends. None: judged for each document
    validation_share: float = Field(default=0.1, gt=0, lt=1)
    test_share: float = Field(default=0.1, gt=0, lt=1)

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise InputError("dataset.validation_share and dataset.test_share leave no text for training.")
        return self


class OrderTestConfig(TestConfig):
    ngram: bool = True  # also test the n-gram baseline, if NLTK is installed
    discount: float = Field(default=0.9, gt=0, le=1)  # its Kneser-Ney discount


class WordOrderConfig(SupervisedConfig):
    needs_data: ClassVar[str | None] = EXPECTED
    main_metric: ClassVar[str] = "error"
    split_keys: ClassVar[tuple[str, ...]] = (*SupervisedConfig.split_keys, "dataset.wrapped")

    model: OrdererConfig = Field(default_factory=OrdererConfig)
    dataset: TextConfig = Field(default_factory=TextConfig)
    evaluation: OrderTestConfig = Field(default_factory=OrderTestConfig)  # pyright: ignore[reportIncompatibleVariableOverride]
    # Training shows a word that occurs n times as unknown with the chance word_dropout / (word_dropout + n).
    word_dropout: float = Field(default=4.0, ge=0)
