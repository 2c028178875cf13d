"""The settings of the task `stability`. Imports no torch."""

from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from ...experiment.settings import Settings
from ..config import TestConfig
from ..images.config import ImageConfig, ImageModelConfig


class Defaults(NamedTuple):
    """For the settings that are left at None."""

    noise: float
    weight: float
    embedding_weight: float
    lr_share: float
    test_noise: float


GREY = Defaults(noise=0.3, weight=1.0, embedding_weight=0.1, lr_share=1.0, test_noise=0.3)
COLOUR = Defaults(noise=0.2, weight=0.25, embedding_weight=0.05, lr_share=0.4, test_noise=0.1)


class StabilityModelConfig(ImageModelConfig):
    output: Literal["classes", "embedding"] = "classes"
    embedding: int = Field(default=64, ge=2, le=16_384)  # its length
    margin: float = Field(default=0.2, gt=0, lt=2)  # of the triplet loss


class MethodConfig(Settings):
    # `noise` is augmentation: the task's own loss on the noisy copy, in place of the stability loss.
    method: Literal["stability", "noise", "plain"] = "stability"
    noise: float | None = Field(default=None, gt=0, le=10)  # its deviation, on pixels from 0 to 1
    weight: float | None = Field(default=None, gt=0)  # of the noisy copy's loss
    after: float = Field(default=0.75, ge=0, lt=1)  # the share of the budget that trains plainly first
    lr_share: float | None = Field(default=None, gt=0)  # of optim.lr, for weights that are trained already


class DistortionConfig(TestConfig):
    """Validation uses these too."""

    noise: float | None = Field(default=None, gt=0, le=10)
    jpeg: int = Field(default=10, ge=1, le=100)  # the quality
    thumbnail: float = Field(default=0.5, gt=0, le=1)  # the share of each side that is left
    crop: int = Field(default=2, ge=0)  # pixels cut from the top and the left
    precision: float = Field(default=0.98, gt=0.5, le=1)  # at which near-duplicates are sought


class StabilityConfig(ImageConfig):
    main_metric: ClassVar[str] = "accuracy_distorted"

    model: StabilityModelConfig = Field(default_factory=StabilityModelConfig)  # pyright: ignore[reportIncompatibleVariableOverride]
    stability: MethodConfig = Field(default_factory=MethodConfig)
    evaluation: DistortionConfig = Field(default_factory=DistortionConfig)  # pyright: ignore[reportIncompatibleVariableOverride]
