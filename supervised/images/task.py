"""What the tasks on images share: their data, network and augmentation, and new images as input."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...experiment.errors import InputError
from ...experiment.extras import require
from ...models.image_network import ImageNetwork
from ...rl.placement import MAX_THREADS, usable_cores
from ..data import Splits
from ..task import Batch, Stage, Step, Task
from .config import ImageConfig

require("images", "pillow")

from .pictures import Picture, Shape, as_pixels  # noqa: E402
from .reading import ImageData, check_room, find_images, fitted_shape  # noqa: E402

log = logging.getLogger(__name__)

Pictures = Sequence[Picture] | np.ndarray


class ImageTask[Config: ImageConfig](Task[Config]):
    bfloat16_pays = True

    @property
    def classes(self) -> list[str]:
        return self.kept["classes"]

    @property
    def shape(self) -> Shape:
        return Shape(*self.kept["shape"])

    @property
    def is_colour(self) -> bool:
        """Chooses among defaults: those of grey images were set on MNIST, the others on CIFAR-10."""
        return self.shape.channels == 3

    def read(self) -> Splits:
        config, is_new = self.config, not self.kept
        found = find_images(Path(str(config.data)), config.dataset)
        classes = self.keep("classes", lambda: np.unique(found[0].classes).tolist())
        if len(classes) < 2:
            raise InputError(
                f"Training needs images of at least 2 classes, but {config.data} has {classes or 'none'}. "
                "Expected: DATA/CLASS/IMAGE or DATA/train/CLASS/IMAGE."
            )
        self.keep("shape", lambda: fitted_shape(found[0], config.dataset))
        self._check_shape()
        count = sum(len(each.classes) for each in found)
        check_room(count, self.shape)
        threads = config.resources.cpus or min(usable_cores(), MAX_THREADS)
        splits = [ImageData(each, classes, self.shape, threads) for each in found]
        if is_new:
            self._inspect(splits, count)
        return Splits(*splits)

    def _inspect(self, splits: list[ImageData], count: int) -> None:
        """Say what was found. All is decoded, so that a damaged test image is noticed before training."""
        kind = f"{self.shape.columns} x {self.shape.rows} in {'colour' if self.is_colour else 'grey'}"
        names = ", ".join(self.classes[:5]) + ", ..." * (len(self.classes) > 5)
        log.info("Reading %s images as %s, of %d classes: %s", f"{count:,}", kind, len(self.classes), names)
        train, _, test = ([hash(image.tobytes()) for image in split.decode()] for split in splits)
        if seen := int(np.isin(test, train).sum()):
            log.warning("%d of the %d test images are training images too.", seen, len(test))

    def _check_shape(self) -> None:
        size, colour = self.config.dataset.size, self.config.dataset.colour
        if (size and (size, size) != self.shape[:2]) or colour not in (None, self.is_colour):
            raise InputError(
                f"The trained model takes images of the shape {tuple(self.shape)}. Leave dataset.size and "
                "dataset.colour as they were."
            )

    def output_count(self) -> int:
        return len(self.classes)

    def batch_norm_pays(self) -> bool:
        return True

    def build_model(self, stage: Stage) -> ImageNetwork:
        model = self.config.model
        levels = max(3, (max(self.shape[:2]) // 4).bit_length() - 1)  # down to about 4 x 4
        fitted = [min(256, (32 if self.is_colour else 16) << level) for level in range(levels)]
        channels, outputs = model.channels or fitted, self.output_count()
        batch_norm = self.batch_norm_pays() if model.batch_norm is None else model.batch_norm
        return ImageNetwork(self.shape, outputs, channels, model.depth, model.width, batch_norm)

    def images(self, batch: Batch, step: Step) -> Tensor:
        """[B, C, H, W], from 0 to 1. In training they are shifted and mirrored at random."""
        pixels = self._augmented(batch["image"], step) if step.training else batch["image"]
        return pixels.permute(0, 3, 1, 2) / 255

    def _augmented(self, pixels: Tensor, step: Step) -> Tensor:
        settings, (count, height, width, channels) = self.config.augment, pixels.shape
        most = min(height, width) // 16 if settings.shift is None else settings.shift
        down, right, coin = step.uniform(3, 1).unbind(1)  # each [B, 1]

        def moved(side: int, draw: Tensor) -> Tensor:
            offset = (draw * (2 * most + 1)).long() - most
            return (torch.arange(side, device=step.device) + offset).clamp(0, side - 1)

        rows, columns = moved(height, down), moved(width, right)
        if self.is_colour if settings.mirror is None else settings.mirror:
            columns = torch.where(coin < 0.5, columns.flip(1), columns)
        places = (width * rows[:, :, None] + columns[:, None]).view(count, -1, 1)  # [B, H x W, 1]
        return pixels.flatten(1, 2).gather(1, places.expand(-1, -1, channels)).view_as(pixels)

    def new_images(self, pictures: Pictures) -> Iterator[Tensor]:
        """A user's pictures in batches [B, C, H, W], prepared as the training images were."""
        # [H, W] or [H, W, C], and no stack [n, H, W] of grey images
        is_one_array = isinstance(pictures, np.ndarray) and (
            pictures.ndim < 3 or (pictures.ndim == 3 and pictures.shape[2] <= 4)
        )
        if isinstance(pictures, str) or not hasattr(pictures, "__len__") or is_one_array or not len(pictures):
            raise InputError("Give a list of one or more images: paths, Pillow images or arrays.")
        size = self.config.evaluation.batch or self.config.optim.batch
        for start in range(0, len(pictures), size):
            pixels = np.stack([as_pixels(each, self.shape) for each in pictures[start : start + size]])
            yield torch.as_tensor(pixels, device=self.device).permute(0, 3, 1, 2) / 255

    def names(self, logits: Tensor) -> list[str]:
        return [self.classes[number] for number in logits.argmax(1).tolist()]
