"""Multi-resolution tensor learning: full rank on coarse cells, then CP factors on ever finer ones."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from ...experiment.errors import InputError
from ...experiment.extras import require
from ...experiment.statistics import Estimate
from ...models.multiresolution import CourtTensor, FullRank, Level, LowRank, Prior
from ..data import ArrayData, Dataset, Splits, split_rows
from ..figures import Figures, Weighted
from ..task import Batch, Stage, Step, Task
from . import criteria, planted
from .config import MultiresConfig
from .shots import Shots, read_shots, split_shots

log = logging.getLogger(__name__)

MAX_WEIGHTS = 200_000_000
SHOT_FIELD = (-25.0, 0.0, 25.0, 47.0)  # the half court in feet, with the hoop at HOOP
HOOP = (0.0, 5.25)


class MultiresTask(Task[MultiresConfig]):
    rates = ("accuracy", "f1")

    def read(self) -> Splits:
        dataset, truth = self.config.dataset, {}
        if self.config.data is None:
            shots, logits = planted.planted_shots(dataset.planted, dataset.seed, dataset.reach)
            truth = {"true_logit": logits.astype(np.float32)}
            rows = split_rows(len(shots.label), dataset.validation_share, dataset.test_share)
        else:
            shots = read_shots(Path(self.config.data), dataset)
            rows = split_shots(shots, dataset)
        if len(rows[0]) < 2 or np.ptp(shots.label[rows[0]]) == 0:
            raise InputError(f"The training rows of {self.config.data} need labels of both kinds, 0 and 1.")
        self.keep("players", lambda: shots.ids)
        self.keep("names", lambda: shots.names)
        self.keep("others", lambda: shots.others is not None)
        self.keep("reach", lambda: dataset.reach)
        self.keep("rate", lambda: float(shots.label[rows[0]].mean()))
        self.keep("shots", lambda: np.bincount(shots.player[rows[0]], minlength=len(shots.ids)))
        self.keep(
            "field", lambda: dataset.field or (planted.FIELD if truth else _fitted_field(shots.xy[rows[0]]))
        )
        arrays = self.inputs(shots) | truth | {"label": shots.label}
        if strangers := int((arrays["player"] < 0).sum()):
            log.warning(
                "%s shots are by players who are new to the model. They get its mean player.",
                f"{strangers:,}",
            )
        return Splits(*(ArrayData(**{name: each[part] for name, each in arrays.items()}) for part in rows))

    def inputs(self, shots: Shots) -> dict[str, np.ndarray]:
        """The model's arguments. A player whom it does not know is -1."""
        if (shots.others is not None) != self.kept["others"]:
            raise InputError(
                f"The model was trained with{'out' * (not self.kept['others'])} the places of others."
            )
        dataset = self.config.dataset
        for key, given in (("field", dataset.field and list(dataset.field)), ("reach", dataset.reach)):
            if given and given != self.kept[key]:
                raise InputError(
                    f"The model's cells were laid out for dataset.{key}={self.kept[key]}, not {given}. "
                    "Keep that, or train a new model."
                )
        known = {name: number for number, name in enumerate(self.kept["players"])}
        low, high = np.reshape(self.kept["field"], (2, 2))
        arrays = {
            "player": np.array([known.get(name, -1) for name in shots.ids])[shots.player],
            "place": ((shots.xy - low) / (high - low)).astype(np.float32),
        }
        if shots.others is not None:
            offsets = (shots.others - shots.xy[:, None]) / dataset.reach
            arrays["others"] = ((offsets + 1) / 2).astype(np.float32)
        return arrays

    @cached_property
    def plan(self) -> dict[str, tuple[bool, tuple[int, ...]]]:
        """By the stage's name: whether it is of full rank, and its grid."""
        model = self.config.model
        schedule = "low_rank" if self.config.init_from else model.schedule  # where every run ends
        levels = model.levels if schedule == "multires" else model.levels[-1:]
        full = {"multires": model.full_levels, "fixed": 1, "low_rank": 0}[schedule]
        steps = [(True, grid) for grid in levels[:full]] + [
            (False, grid) for grid in levels[max(0, full - 1) :]
        ]
        return {
            f"{'full' if is_full else 'low'}_{'x'.join(map(str, grid))}": (is_full, grid)
            for is_full, grid in steps
        }

    def stages(self) -> Sequence[Stage]:
        return [
            Stage(name, lr=self.config.refine.full_lr if full else None)
            for name, (full, _) in self.plan.items()
        ]

    def _level(self, stage: Stage) -> Level:
        grid = self.plan[stage.name][1]
        if self.kept["others"] and len(grid) < 3:
            raise InputError(f"With others, each of model.levels needs a third number, as in {[*grid, 6]}.")
        return Level(*grid[: 3 if self.kept["others"] else 2])

    def build_model(self, stage: Stage) -> CourtTensor:
        players = len(self.kept["players"])
        for each in self.stages():  # now, and not after the coarse levels have been trained
            x, y, side = self._level(each)
            if self.plan[each.name][0] and (weights := players * x * y * side**2) > MAX_WEIGHTS:
                raise InputError(
                    f"Stage {each.name} would have {weights:,} weights for {players:,} players; the limit is "
                    f"{MAX_WEIGHTS:,}. Use coarser model.levels, or fewer model.full_levels."
                )
        if self.plan[stage.name][0]:
            require("tensors", "tensorly")
            model = FullRank(players, self._level(stage))
        else:
            model = LowRank(players, self._level(stage), self.config.model.rank)
        torch.nn.init.constant_(model.bias, self._base_logit())
        return model

    def enter_stage(self, model: CourtTensor, stage: Stage) -> CourtTensor:
        criteria.forget(self.kept)
        if isinstance(model, FullRank) and not self.plan[stage.name][0]:
            return model.factorised(self.config.model.rank, self.config.seed)
        return model.refined(self._level(stage))

    def loss(self, model: CourtTensor, batch: Batch, step: Step) -> Figures:
        if self.config.init_from and (batch["player"] < 0).any():
            raise InputError("The data have players whom the model of init_from lacks. Train a new model.")
        error = log_loss(
            model(batch["player"], batch["place"], batch.get("others")), batch["label"], reduction="none"
        )
        prior = Prior(self.config.model.ridge, self.config.model.smooth, self.config.model.shared)
        return {"loss": error + model.penalty(prior) / int(self.kept["shots"].sum())}

    def after_backward(self, model: FullRank | LowRank, step: Step) -> None:
        refine = self.config.refine
        if (
            refine.criterion not in ("loss", "budget")
            and model.court.grad is not None
            and not self._is_last(step.stage)
        ):
            criteria.tally(self.kept, refine, model.court.grad.cpu().numpy())

    def stage_is_over(self, model: CourtTensor, stage: Stage, history: Sequence[Mapping[str, float]]) -> bool:
        return not self._is_last(stage) and criteria.is_time_to_refine(self.kept, self.config.refine, history)

    def validate(self, model: CourtTensor, batch: Batch, step: Step) -> Figures:
        return {"loss": log_loss(self.logits(model, batch), batch["label"], reduction="none")}

    def logits(self, model: CourtTensor, batch: Batch) -> torch.Tensor:
        arguments = batch["player"], batch["place"], batch.get("others")
        if (batch["player"] >= 0).all():
            return model(*arguments)
        return model.with_mean_player()(batch["player"] + 1, *arguments[1:])

    def score(self, model: CourtTensor, batch: Batch, step: Step) -> Figures:
        logits, label = self.logits(model, batch), batch["label"]
        guesses = {"loss": logits, "base_rate_loss": torch.full_like(logits, self._base_logit())}
        if "true_logit" in batch:
            guesses["planted_loss"] = batch["true_logit"]
        figures = {name: log_loss(guess, label, reduction="none") for name, guess in guesses.items()}
        says, is_so = logits > 0, label > 0
        # F1 is the share of hits among the predicted and the true positives, taken together.
        return figures | {"accuracy": says == is_so, "f1": Weighted(says == is_so, says + label)}

    def test(self, model: CourtTensor, data: Dataset) -> dict[str, Estimate]:
        metrics = super().test(model, data)
        if self.config.data is None and isinstance(model, LowRank):
            found = planted.recovery(model.court.detach().cpu().numpy(), self.config.dataset.seed)
            metrics["factor_recovery"] = Estimate(mean=found, low=None, high=None)
        return metrics

    def render(self, model: CourtTensor, out: Path, seed: int) -> None:
        require("tensors", "matplotlib")
        from .picture import draw_factors
        from .shot_model import ShotModel

        draw_factors(ShotModel(self, model), out)

    def _is_last(self, stage: Stage) -> bool:
        return stage.name == next(reversed(self.plan))

    def _base_logit(self) -> float:
        return float(np.log(self.kept["rate"] / (1 - self.kept["rate"])))


def _fitted_field(xy: np.ndarray) -> Sequence[float]:
    """The half court if the shots crowd round its hoop; else a box round all but the farthest strays."""
    low, high = np.quantile(xy, [0.001, 0.999], axis=0)
    at_hoop = np.linalg.norm(xy - HOOP, axis=1) < 4
    if at_hoop.mean() > 0.1 and -26 < low[0] < -20 and 20 < high[0] < 26 and low[1] > -1 and high[1] < 95:
        return SHOT_FIELD
    return [*low, *np.where(high > low, high, low + 1)]
