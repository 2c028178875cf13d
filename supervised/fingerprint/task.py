"""Neural fingerprinting: a classifier learns set responses to secret shifts, which attacked images lack."""

import math
from secrets import token_bytes
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ...experiment.errors import InputError
from ...experiment.extras import require
from ...experiment.statistics import Estimate
from ...models.fingerprints import examine, expected_responses, respond
from ...models.image_network import ImageNetwork
from ..data import Dataset, Splits
from ..figures import Figures
from ..images.task import ImageTask, Pictures
from ..task import Batch, Stage, Step
from .config import COLOUR, GREY, SHIFTS, Defaults, FingerprintConfig
from .evaluation import evaluate_attacks

SETTINGS = "fingerprint_settings"  # among the kept values


class Verdicts(NamedTuple):
    classes: list[str]
    accepted: np.ndarray  # False: it may be an attack
    mismatch: np.ndarray  # accepted up to `model.threshold`


class FingerprintTask(ImageTask[FingerprintConfig]):
    rates = ("accuracy", "false_alarm_rate")

    @property
    def defaults(self) -> Defaults:
        return COLOUR if self.is_colour else GREY

    @property
    def shifts(self) -> Tensor:
        """The secret, [N, C, H, W]. It is no part of the model, so nothing that saves a model holds it."""
        return torch.tensor(self.kept[SHIFTS], device=self.device)

    @property
    def size(self) -> float:
        return self.kept[SETTINGS]["size"]

    @property
    def expected(self) -> Tensor:
        scale = self.kept[SETTINGS]["response"]
        return expected_responses(len(self.classes), scale).to(self.device)

    def read(self) -> Splits:
        if self.config.evaluation.attacks and self.config.evaluation.samples != 0:
            require("images", "foolbox")  # now, and not once training is over
        splits = super().read()
        if SHIFTS not in self.kept:
            self.kept[SETTINGS] = self._settings()
            self.kept[SHIFTS] = self._draw_shifts()
        return splits

    def _settings(self) -> dict[str, float]:
        """Those that the weights are bound to."""
        settings, defaults = self.config.fingerprints, self.defaults
        size, response = settings.size or defaults.size, settings.response or defaults.response
        return {
            "count": settings.count,
            "size": size,
            "response": response,
            "false_alarms": settings.false_alarms,
        }

    def _draw_shifts(self) -> np.ndarray:
        """From the operating system's randomness: the seed is logged, so it must play no part."""
        rows, columns, channels = self.shape
        shape = (self.config.fingerprints.count, channels, rows, columns)
        draws = np.frombuffer(token_bytes(4 * math.prod(shape)), np.uint32).reshape(shape) / 2**32
        # Centred on zero: of shifts that only brighten, a network learns just their mean, which is no secret.
        return (self.size * (2 * draws - 1)).astype(np.float32)

    def build_model(self, stage: Stage) -> ImageNetwork:
        for key, value in self.kept[SETTINGS].items():
            if getattr(self.config.fingerprints, key) not in (None, value):
                raise InputError(
                    f"The model was trained with fingerprints.{key}={value}, which cannot change."
                )
        return super().build_model(stage)

    def loss(self, model: ImageNetwork, batch: Batch, step: Step) -> Figures:
        images, labels, shifts = self.images(batch, step), batch["label"], self.shifts
        settings = self.config.fingerprints
        if step.training:  # a few shifts for each image estimate the loss over all, without bias
            shifts = shifts[step.uniform(len(shifts)).argsort(1)[:, : settings.per_update]]
        logits, responses = respond(model, images, shifts)
        error = (responses - self.expected[labels, None]).square().sum(2).mean(1)
        loss = cross_entropy(logits, labels, reduction="none") + settings.weight * error
        return {"loss": loss, "fingerprint_loss": error, "accuracy": logits.argmax(1) == labels}

    def examine(self, model: ImageNetwork, images: Tensor) -> tuple[Tensor, Tensor]:
        """The logits [B, K], and the mismatch [B]."""
        logits, distances = examine(model, images, self.shifts, self.expected)
        return logits, distances.amin(1)

    @torch.no_grad()
    def calibrate(self, model: ImageNetwork, validation: Dataset) -> None:
        scores = [self.examine(model, self.images(*each))[1] for each in self.batches(validation)]
        share = 1 - self.config.fingerprints.false_alarms
        model.threshold.copy_(torch.cat(scores).quantile(share, interpolation="higher"))

    def test(self, model: ImageNetwork, data: Dataset) -> dict[str, Estimate]:
        return evaluate_attacks(self, model.frozen(), data)

    @torch.no_grad()
    def check(self, model: ImageNetwork, pictures: Pictures) -> Verdicts:
        """Classify new images, and accept or reject each."""
        results = [self.examine(model, images) for images in self.new_images(pictures)]
        logits, mismatch = (torch.cat(each) for each in zip(*results, strict=True))
        scores = mismatch.cpu().numpy()
        return Verdicts(self.names(logits), scores <= model.threshold.item(), scores)
