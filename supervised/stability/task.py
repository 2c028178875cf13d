"""Stability training: an image and its noisy copy should give the same output."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from ...experiment.errors import InputError
from ...experiment.statistics import Estimate
from ...models.embedding_losses import embedding_distance, partners, triplet_gaps, triplet_loss
from ...models.image_network import ImageNetwork
from ...models.stability import stability_divergence
from ..data import Dataset, Splits
from ..figures import Figure, Figures, Weighted, estimate
from ..images.task import ImageTask, Pictures
from ..task import Batch, Stage, Step
from . import distortions
from .config import COLOUR, GREY, Defaults, StabilityConfig
from .duplicates import Pairs

log = logging.getLogger(__name__)

DISTORTIONS = ("noise", "jpeg", "thumbnail", "crop")
SPACES = ("model", "pixels")  # in which two images are compared; the second is the baseline


class StabilityTask(ImageTask[StabilityConfig]):
    @property
    def defaults(self) -> Defaults:
        return COLOUR if self.is_colour else GREY

    @property
    def embeds(self) -> bool:
        return self.config.model.output == "embedding"

    def read(self) -> Splits:
        splits = super().read()
        if (crop := self.config.evaluation.crop) >= (side := min(self.shape[:2])):
            raise InputError(f"evaluation.crop={crop} leaves nothing of an image with a side of {side}.")
        return splits

    def output_count(self) -> int:
        return self.config.model.embedding if self.embeds else len(self.classes)

    def batch_norm_pays(self) -> bool:
        """On a flat background its statistics are so narrow that any distortion throws the network."""
        return self.is_colour

    def stages(self) -> Sequence[Stage]:
        config, settings = self.config, self.config.stability
        stage = partial(Stage, select="accuracy_overall", higher_is_better=True)
        base = [stage("base", settings.after)] if settings.after else []
        share = (settings.lr_share or self.defaults.lr_share) if base or config.init_from else 1.0
        return [*base, stage(settings.method, 1 - settings.after, lr=share * config.optim.lr)]

    def loss(self, model: ImageNetwork, batch: Batch, step: Step) -> Figures:
        images, labels, settings = self.images(batch, step), batch["label"], self.config.stability
        if step.stage.name in ("base", "plain"):
            return {"loss": self._own_loss(model(images), labels)}
        noise = step.normal(*self.shape).permute(0, 3, 1, 2)
        copies = images + (settings.noise or self.defaults.noise) * noise
        clean, noisy = model(torch.cat([images, copies])).chunk(2)
        weight = self.defaults.weight
        if step.stage.name == "noise":
            second = self._own_loss(noisy, labels)
        elif self.embeds:
            second = embedding_distance(normalize(clean), normalize(noisy))
            weight = self.defaults.embedding_weight
        else:
            second = stability_divergence(clean.log_softmax(1), noisy.log_softmax(1))
        loss = self._own_loss(clean, labels) + (settings.weight or weight) * second
        return {"loss": loss, f"{step.stage.name}_loss": second}

    def _own_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        if self.embeds:
            return triplet_loss(normalize(outputs), labels, self.config.model.margin)
        return cross_entropy(outputs, labels, reduction="none")

    def versions(self, batch: Batch, step: Step) -> Tensor:
        """[B, 5, C, H, W]: each image, and its copies in the order of DISTORTIONS."""
        images, settings = self.images(batch, step), self.config.evaluation
        noise = (settings.noise or self.defaults.test_noise) * step.normal(*images.shape[1:])
        copies = (
            (images + noise).clamp(0, 1),
            distortions.jpeg(images, settings.jpeg),
            distortions.thumbnail(images, settings.thumbnail),
            distortions.crop(images, settings.crop),
        )
        return torch.stack([images, *copies], 1)

    def validate(self, model: ImageNetwork, batch: Batch, step: Step) -> Figures:
        outputs = torch.stack([model(images) for images in self.versions(batch, step).unbind(1)], 1)
        return self._accuracies(outputs, batch["label"])

    def _accuracies(self, outputs: Tensor, labels: Tensor) -> dict[str, Figure]:
        """Of outputs [B, 5, D]. An embedding is right about a triplet if it puts the partner nearer."""
        figures: dict[str, Figure] = {}
        if self.embeds:
            embeddings = normalize(outputs, dim=-1)
            triplets = [triplet_gaps(each, embeddings[:, 0], labels) for each in embeddings.unbind(1)]
            right = torch.stack([gaps < 0 for gaps, _ in triplets], 1)  # [B, 5, B]
            counts = triplets[0][1][:, None]
        else:
            answers = outputs.argmax(-1, keepdim=True)
            right, counts = answers == labels[:, None, None], torch.ones_like(answers[:, :1])
            figures["flip_rate"] = answers[:, 1:] != answers[:, :1]
        parts = {f"accuracy_{name}": right[:, place, None] for place, name in enumerate(DISTORTIONS, 1)}
        parts |= {"accuracy": right[:, :1], "accuracy_distorted": right[:, 1:]}
        parts["accuracy_overall"] = (right[:, :1].float() + right[:, 1:]) / 2
        return figures | {name: Weighted(part, counts) for name, part in parts.items()}

    def score(self, model: ImageNetwork, batch: Batch, step: Step) -> Figures:
        """The accuracies, and each image's distances to its own copies and to its partner's."""
        versions = self.versions(batch, step)
        features = torch.stack([model.features(images) for images in versions.unbind(1)], 1)
        figures = self._accuracies(model.outputs(features), batch["label"])
        partner, has_partner = partners(batch["label"])
        for space, points in zip(
            SPACES, (self._embedding(model, features), versions.flatten(2)), strict=True
        ):
            for kind, copies in (("own", points), ("other", points[partner])):
                for place in range(1, points.shape[1]):
                    distance = embedding_distance(points[:, 0], copies[:, place])
                    figures[f"{space}/{kind}/{place}"] = Weighted(distance, has_partner)
        return figures

    def _embedding(self, model: ImageNetwork, features: Tensor) -> Tensor:
        """A classifier's is its last hidden layer."""
        return normalize(model.outputs(features) if self.embeds else features, dim=-1)

    def calibrate(self, model: ImageNetwork, validation: Dataset) -> None:
        pairs = _pairs(self.measure(model, validation, self.score), "model")
        model.threshold.fill_(pairs.threshold(self.config.evaluation.precision))

    def test(self, model: ImageNetwork, data: Dataset) -> dict[str, Estimate]:
        sums, precision = self.measure(model, data, self.score), self.config.evaluation.precision
        metrics = {name: estimate(each, rate=True) for name, each in sums.items() if "/" not in name}
        pairs, pixels = (_pairs(sums, space) for space in SPACES)
        if model.threshold == 0:
            log.warning(
                "No threshold reached evaluation.precision in validation: only equal images are duplicates."
            )
        if len(pairs.own):
            metrics |= {f"duplicate_{name}": each for name, each in pairs.at(model.threshold.item()).items()}
            metrics["duplicate_best_recall"] = pairs.best_recall(precision)
            metrics["duplicate_best_recall_pixels"] = pixels.best_recall(precision)
        return {name: each for name, each in metrics.items() if each}

    # What follows is for new images.

    @torch.no_grad()
    def classify(self, model: ImageNetwork, pictures: Pictures) -> list[str]:
        if self.embeds:
            raise InputError("This run trained an embedding, which names no classes. Use `embed`.")
        return self.names(torch.cat([model(images) for images in self.new_images(pictures)]))

    @torch.no_grad()
    def embed(self, model: ImageNetwork, pictures: Pictures) -> np.ndarray:
        """[n, D], of unit length. Two within `model.threshold` of each other are near-duplicates."""
        features = torch.cat([model.features(images) for images in self.new_images(pictures)])
        return self._embedding(model, features).cpu().numpy()


def _pairs(sums: dict[str, np.ndarray], space: str) -> Pairs:
    def distances(kind: str) -> np.ndarray:
        columns = (each for name, each in sums.items() if name.startswith(f"{space}/{kind}/"))
        return np.column_stack([totals[weights > 0] for totals, weights in columns])

    return Pairs(distances("own"), distances("other"))
