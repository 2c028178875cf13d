"""The test of a fingerprinted model: attack it, and see whether the attacks that succeed are noticed."""

import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...experiment.statistics import Estimate, mean_interval
from ...models.fingerprints import examine
from ...models.image_network import ImageNetwork
from ..data import Dataset, Subset
from .adaptive import adaptive, stand_in_shifts
from .detection import auc

if TYPE_CHECKING:
    from .task import FingerprintTask

log = logging.getLogger(__name__)

Attack = Callable[[Tensor, Tensor], Tensor]  # images and their labels -> attempts
SLOW = ("jsma", "cw", "adaptive", "recovered")
WRONG_KEY_IMAGES = 1000
MOST_TRIES = 10  # for each success that is asked for
LEAST_ROUND = 16  # images attacked together, once nearly enough have succeeded


class Scores(NamedTuple):
    """One entry for each image. Both detectors take a higher score for more suspicious."""

    is_right: np.ndarray
    mismatch: np.ndarray
    doubt: np.ndarray  # the maximum-softmax baseline
    change: np.ndarray  # the Euclidean distance from the original


def evaluate_attacks(task: "FingerprintTask", model: ImageNetwork, data: Dataset) -> dict[str, Estimate]:
    settings, threshold = task.config.evaluation, model.threshold.item()
    clean = _scores(task, model, data, lambda images, _: images)
    metrics = {
        "accuracy": mean_interval(clean.is_right, rate=True),
        "false_alarm_rate": mean_interval(clean.mismatch > threshold, rate=True),
        "wrong_key_acceptance": mean_interval(_with_wrong_key(task, model, data) <= threshold, rate=True),
    }
    (victims,) = clean.is_right.nonzero()
    for name in dict.fromkeys(settings.attacks if len(victims) else ()):
        wanted = settings.slow_successes if name in SLOW else settings.successes
        log.info("Attacking with %s.", name)
        tried = _attack_until(task, model, Subset(data, victims[: MOST_TRIES * wanted]), name, wanted)
        won = ~tried.is_right
        count = float(won.sum())
        if count < wanted:
            log.warning("%s has only %d of %d wanted successes, in %d tries.", name, count, wanted, len(won))
        metrics[f"successes_{name}"] = {"mean": count, "low": count, "high": count}
        metrics[f"success_rate_{name}"] = mean_interval(won, rate=True)
        metrics[f"undetected_rate_{name}"] = mean_interval(won & (tried.mismatch <= threshold), rate=True)
        if count:
            metrics[f"auc_{name}"] = auc(tried.mismatch[won], clean.mismatch)
            metrics[f"auc_correct_{name}"] = auc(tried.mismatch[won], clean.mismatch[victims])
            metrics[f"auc_softmax_{name}"] = auc(tried.doubt[won], clean.doubt)
            metrics[f"distance_{name}"] = mean_interval(tried.change[won])
    return metrics


def _with_wrong_key(task: "FingerprintTask", model: ImageNetwork, data: Dataset) -> np.ndarray:
    """Mismatches under shifts that anybody could draw. If they pass, the fingerprints are no secret."""
    parts = []
    for batch, step in task.batches(data, limit=WRONG_KEY_IMAGES):
        guesses = task.size * (2 * step.uniform(*task.shifts.shape) - 1)
        parts.append(examine(model, task.images(batch, step), guesses, task.expected)[1].amin(1))
    return torch.cat(parts).cpu().numpy()


def _attack_until(
    task: "FingerprintTask", model: ImageNetwork, victims: Dataset, name: str, wanted: int
) -> Scores:
    """Attack one image after another, until `wanted` are misclassified or none is left."""
    attack, rounds, start = _attack(task, model, name), [], 0
    while wanted > 0 and start < len(victims):
        rows = np.arange(start, min(start + max(wanted, LEAST_ROUND * (start > 0)), len(victims)))
        rounds.append(_scores(task, model, Subset(victims, rows), attack))
        wanted, start = wanted - (~rounds[-1].is_right).sum(), start + len(rows)
    return Scores(*map(np.concatenate, zip(*rounds, strict=True)))


def _scores(task: "FingerprintTask", model: ImageNetwork, data: Dataset, attack: Attack) -> Scores:
    parts = []
    for batch, step in task.batches(data):
        originals, labels = task.images(batch, step).contiguous(), batch["label"]
        with torch.enable_grad():
            images = attack(originals, labels).detach()
        logits, mismatch = task.examine(model, images)
        # The log-odds against the top class rank as the softmax does, but never round to a tie at 1.
        ranked = logits.sort(1, descending=True).values
        doubt = ranked[:, 1:].logsumexp(1) - ranked[:, 0]
        change = (images - originals).flatten(1).norm(dim=1)
        parts.append((logits.argmax(1) == labels, mismatch, doubt, change))
    return Scores(*(torch.cat(each).cpu().numpy() for each in zip(*parts, strict=True)))


def _attack(task: "FingerprintTask", model: ImageNetwork, name: str) -> Attack:
    from .attacks import bim, carlini_wagner, fgsm, jsma

    settings, defaults = task.config.evaluation, task.defaults
    radius, step = settings.radius or defaults.radius, settings.bim_step or defaults.step
    iterate = partial(bim, model, radius=radius, step=step, steps=settings.bim_steps)
    radius_of_evasion = settings.adaptive_radius or defaults.adaptive_radius
    evade = partial(
        adaptive, model, expected=task.expected, radius=radius_of_evasion, steps=settings.adaptive_steps
    )

    def recovered(images: Tensor, labels: Tensor) -> Tensor:
        return evade(images, labels, stand_in_shifts(model, images, labels, task.expected, task.size))

    return {
        "fgsm": partial(fgsm, model, radius=radius),
        "bim_a": partial(iterate, first=True),
        "bim_b": partial(iterate, first=False),
        "jsma": partial(jsma, model, share=settings.jsma_share),
        "cw": partial(carlini_wagner, model, rounds=settings.cw_rounds, steps=settings.cw_steps),
        "adaptive": partial(evade, shifts=task.shifts),
        "recovered": recovered,
    }[name]
