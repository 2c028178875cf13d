"""The settings that the tasks on images share. Imports no torch."""

from typing import Annotated, ClassVar

from pydantic import Field

from ...experiment.settings import Settings
from ..config import SupervisedConfig

SMALLEST_SIDE, LARGEST_SIDE = 8, 1024
FORMATS = (
    "MNIST's four IDX files (yann.lecun.com/exdb/mnist), CIFAR-10's Python or binary batches "
    "(cs.toronto.edu/~kriz/cifar.html), or a folder of images for each class"
)

Channels = Annotated[int, Field(ge=1, le=4096)]


class ImageDataConfig(Settings):
    size: int | None = Field(default=None, ge=SMALLEST_SIDE, le=LARGEST_SIDE)  # None: their own if small
    colour: bool | None = None  # None: as the training images are
    validation_share: float = Field(default=0.1, gt=0, le=0.45)  # where the data bring no such split
    test_share: float = Field(default=0.1, gt=0, le=0.45)


class AugmentConfig(Settings):
    mirror: bool | None = None  # None: colour images only, since grey ones are often writing
    shift: int | None = Field(default=None, ge=0, le=LARGEST_SIDE)  # pixels; None: a sixteenth of the side


class ImageModelConfig(Settings):
    channels: list[Channels] | None = Field(default=None, min_length=1, max_length=10)  # None: fitted
    depth: int = Field(default=1, ge=1, le=32)  # convolutions in each inner level
    width: int = Field(default=128, ge=2, le=16_384)
    batch_norm: bool | None = None  # None: as the task advises


class ImageConfig(SupervisedConfig):
    needs_data: ClassVar[str | None] = FORMATS
    higher_is_better: ClassVar[bool] = True

    dataset: ImageDataConfig = Field(default_factory=ImageDataConfig)
    augment: AugmentConfig = Field(default_factory=AugmentConfig)
    model: ImageModelConfig = Field(default_factory=ImageModelConfig)
