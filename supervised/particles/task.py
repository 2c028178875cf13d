"""Particle tracking: which segments between hits on adjacent layers belong to a track."""

import math
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from ...experiment.errors import InputError
from ...experiment.extras import require
from ...models.segment_classifier import SegmentClassifier
from ..data import Splits
from ..figures import Figures, Weighted
from ..task import Batch, Stage, Step, Task
from .config import TrackingConfig
from .graphs import Graphs
from .hits import MAX_COORDINATE
from .loading import load_graphs

RATES = ("accuracy", "precision", "recall", "f1")
BASELINES = ("nearest", "straightest")
Z0_WEIGHTS, TUNING_GRAPHS = (0.25, 0.5, 1, 2, 4, 8, 16), 64
BARREL_CONTRAST = 20.0  # the cuts leave only segments whose ends are very near in phi and z
GAIN = 4.0  # on the inputs whose small differences tell the tracks apart


class TrackingTask(Task[TrackingConfig]):
    rates = (*RATES, "all_false/accuracy", "true_kept", *(f"{b}/{r}" for b in BASELINES for r in RATES))

    def read(self) -> Splits:
        self._scales()
        splits = load_graphs(self.config.data, self.config.dataset)
        radii = cast(Graphs, splits.train).position[:, 0]
        self.keep("radii", lambda: [float(radii.min(initial=MAX_COORDINATE)), float(radii.max(initial=0))])
        return splits

    def stages(self) -> list[Stage]:
        return [Stage(select="f1", higher_is_better=True)]

    def build_model(self, stage: Stage) -> SegmentClassifier:
        model, axes = self.config.model, len(self._scales()["position"])
        if model.name == "heptrkx":
            contrast = 1.0 if self.config.is_flat else BARREL_CONTRAST
            return SegmentClassifier(axes, model.width, model.iterations, contrast=contrast)
        return SegmentClassifier(axes - 1, model.width, model.iterations, directions=axes - 1)

    def logits(self, model: Any, batch: Batch) -> Tensor:
        """[E]"""
        hits = self._scaled(batch, "position")
        if self.config.model.name == "interaction":  # it needs no phi, and so cannot learn one by heart
            hits = hits[:, ::2]
        return model(hits, batch["segments"], self._scaled(batch, "direction"))

    def loss(self, model: Any, batch: Batch, step: Step) -> Figures:
        if step.training and self.config.augment and self.config.data is not None:
            batch = _moved(batch, step, math.pi / self.config.dataset.phi_sectors)
        return self._figures(self.logits(model, batch), batch)

    def score(self, model: Any, batch: Batch, step: Step) -> Figures:
        figures, is_true = dict(self.validate(model, batch, step)), batch["is_true"]
        for baseline, weight in self._z0_weights.items():
            rates = self._baseline(baseline, weight, batch)
            figures |= {f"{baseline}/{name}": rate for name, rate in rates.items()}
        figures["all_false/accuracy"] = _rates(torch.zeros_like(is_true), batch)["accuracy"]
        return figures | {"true_kept": _ratio(_totals(is_true, batch), batch["true_pairs"])}

    def render(self, model: Any, out: Path, seed: int) -> None:
        require("analysis", "matplotlib")
        from .picture import draw

        test = self.splits.test
        batch = self.fetch(test, np.array([seed % len(test)]))
        with torch.no_grad():
            chosen = self.logits(model, batch) > 0
        drawn = batch["position"], batch["segments"], 2 * batch["is_true"] + chosen
        draw(out, *(each.cpu().numpy() for each in drawn))

    def _baseline(self, name: str, z0_weight: float, batch: Batch) -> dict[str, Weighted]:
        from .matching import kinks, match  # scipy is slow to import

        segments, direction = batch["segments"].cpu().numpy(), self._scaled(batch, "direction").cpu().numpy()
        direction[:, 1:] *= z0_weight
        cost = np.linalg.norm(direction, axis=1) if name == "nearest" else kinks(segments, direction)
        return _rates(torch.as_tensor(match(segments, cost), device=self.device), batch)

    @cached_property
    def _z0_weights(self) -> dict[str, float]:
        """How much z0 counts beside the slope: for each baseline, what is best on the validation graphs."""
        if self.config.is_flat:
            return dict.fromkeys(BASELINES, 1.0)
        batches = [batch for batch, _ in self.batches(self.splits.validation, limit=TUNING_GRAPHS)]

        def right(name: str, weight: float) -> float:
            accuracies = (self._baseline(name, weight, batch)["accuracy"] for batch in batches)
            return sum(float((share * count).sum()) for share, count in accuracies)

        return {name: max(Z0_WEIGHTS, key=partial(right, name)) for name in BASELINES}

    def _figures(self, logits: Tensor, batch: Batch) -> Figures:
        is_true, weight = batch["is_true"].float(), logits.new_tensor(self.config.model.true_weight)
        losses = torch.nn.functional.binary_cross_entropy_with_logits(
            logits, is_true, pos_weight=weight, reduction="none"
        )
        loss = _ratio(_totals(losses, batch), _totals(torch.ones_like(is_true), batch))
        return {"loss": loss, **_rates(logits > 0, batch)}

    def _scaled(self, batch: Batch, name: str) -> Tensor:
        return batch[name] * batch[name].new_tensor(self.kept["scales"][name])

    def _scales(self) -> dict[str, list[float]]:
        """What positions and directions are multiplied by. A model keeps its own when the cuts change."""
        cuts = self.config.dataset
        if self.config.is_flat:
            scales = {"position": [1 / 9, GAIN], "direction": [9.0]}
        else:
            position = [1e-3, GAIN * cuts.phi_sectors / math.pi, 1e-3]
            scales = {"position": position, "direction": [GAIN / cuts.max_slope, GAIN / cuts.max_z0]}
        kept = self.keep("scales", lambda: scales)
        if len(kept["position"]) != len(scales["position"]):
            raise InputError(
                "A model of the flat toy of lines and one of a barrel have different inputs, so neither "
                "reads the other's events. A run with dataset.built_in=helices does read TrackML files."
            )
        return kept


def _moved(batch: Batch, step: Step, turn: float) -> Batch:
    """A barrel looks the same mirrored in phi or z, and turned. The turns span `turn` radians."""
    signs = torch.where(step.uniform(2) < 0.5, -1.0, 1.0)  # [B, 2]
    position = batch["position"] * torch.nn.functional.pad(signs, (1, 0), value=1)[batch["hit_graph"]]
    position[:, 1] += turn * (step.uniform() - 0.5)[batch["hit_graph"]]
    return batch | {"position": position, "direction": batch["direction"] * signs[batch["graph"]]}


def _rates(chosen: Tensor, batch: Batch) -> dict[str, Weighted]:
    """Over all segments, so that a large graph counts for more than a small one."""
    graphs, outcome = len(batch["true_pairs"]), 4 * batch["graph"] + 2 * batch["is_true"] + chosen
    rejected, fake, missed, found = torch.bincount(outcome, minlength=4 * graphs).view(graphs, 4).T
    return {
        "accuracy": _ratio(found + rejected, found + rejected + fake + missed),
        "precision": _ratio(found, found + fake),
        "recall": _ratio(found, found + missed),
        "f1": _ratio(2 * found, 2 * found + fake + missed),
    }


def _totals(values: Tensor, batch: Batch) -> Tensor:
    """[E] -> [B]"""
    return torch.zeros_like(batch["true_pairs"]).index_add(0, batch["graph"], values.float())


def _ratio(part: Tensor, whole: Tensor) -> Weighted:
    return Weighted(part / whole.clamp(min=1), whole)
