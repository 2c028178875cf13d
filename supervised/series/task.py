"""Long-horizon forecasts of numeric series: the loss, and the errors of the model and of naive forecasts."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...experiment.errors import InputError
from ...experiment.extras import require
from ...experiment.statistics import Estimate
from ...models.tensor_train.config import MAX_SIZE
from ..data import Dataset, Splits
from ..figures import Figures, Weighted, estimate
from ..task import Batch, Stage, Step, Task
from .config import SeriesForecastConfig
from .dynamics import BUILT_IN
from .model import SeriesModel, fill_gaps
from .windows import split_by_series, split_in_time


class SeriesForecastTask(Task[SeriesForecastConfig]):
    def read(self) -> Splits:
        dataset, joint = self.config.dataset, self.config.model.joint
        if self.config.data is None:
            make, names = BUILT_IN[dataset.built_in]
            series = make(dataset.sequences, np.random.default_rng(dataset.seed))
            splits, training = split_by_series(series, dataset, joint)
        else:
            from .reader import read_series

            names, series = read_series(Path(self.config.data), dataset, self.kept.get("columns"))
            splits, training = split_in_time(series, dataset, joint)
        if self.keep("columns", lambda: names) != names:
            raise InputError(f"The model forecasts the columns {self.kept['columns']}, not {names}.")
        self.keep("scale", lambda: _scale(training, names))
        return splits

    def build_model(self, stage: Stage) -> SeriesModel:
        model, columns = self.config.model, len(self.kept["columns"])
        features = model.patch * (columns if model.joint else 1)
        width = model.width(features)
        if (weights := model.weights(features, width)) > 2 * MAX_SIZE:
            raise InputError(
                f"The model would have {weights:,} weights; the limit is {2 * MAX_SIZE:,}. Lower "
                "model.hidden, .rank, .lags or .patch, or set model.joint=false."
            )
        if not model.hidden and width == 1 and weights > model.size:
            raise InputError(
                f"A step reads {features:,} values, so model.size={model.size} leaves no room for hidden "
                f"units. Try model.size={model.weights(features, 32)}, or model.joint=false."
            )
        return SeriesModel(model, columns)

    def standardised(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The seen and the future rows, [B, T, D], and each column's mean and deviation [B, 1, D]."""
        mean, deviation = torch.as_tensor(self.kept["scale"], device=self.device)[
            :, batch["columns"][:, None]
        ]
        values, seen = (batch["values"] - mean) / deviation, self.config.dataset.seen
        return values[:, :seen], values[:, seen:], mean, deviation

    def loss(self, model: SeriesModel, batch: Batch, step: Step) -> Figures:
        seen, future, *_ = self.standardised(batch)
        if step.progress < self.config.ramp:
            future = future[:, : 1 + int(future.shape[1] * step.progress / self.config.ramp)]
        teacher = future if self.config.teacher_forcing and step.training else None
        return {"loss": _squared_error(model(seen, future.shape[1], teacher), future)}

    def validate(self, model: SeriesModel, batch: Batch, step: Step) -> Figures:
        error = self.loss(model, batch, step)["loss"]
        return {"loss": error, "mse": error}

    def score(self, model: SeriesModel, batch: Batch, step: Step) -> Figures:
        seen, future, _, deviation = self.standardised(batch)
        predicted, seen = model(seen, future.shape[1]), fill_gaps(seen)
        error, still = _squared_error(predicted, future), _squared_error(seen[:, -1:], future)
        figures = {
            "mse": error,
            "rmse": error,
            "rmse_in_units": Weighted(error.values * deviation**2, error.weights),
            "persistence_rmse": still,
            "persistence_rmse_in_units": Weighted(still.values * deviation**2, still.weights),
            "seen_mean_rmse": _squared_error(seen.mean(1, keepdim=True), future),
            "training_mean_rmse": _squared_error(seen.new_zeros(()), future),
        }
        if (patch := self.config.model.patch) > 1:
            repeated = seen[:, torch.arange(future.shape[1], device=seen.device) % patch - patch]
            figures["last_patch_rmse"] = _squared_error(repeated, future)
        for row in {math.ceil(future.shape[1] / part) for part in (4, 2, 1)}:
            figures[f"rmse_at_{row}"] = Weighted(error.values[:, row - 1], error.weights[:, row - 1])
        return figures | {"block": batch["block"]}

    def test(self, model: SeriesModel, data: Dataset) -> dict[str, Estimate]:
        """Neighbouring windows share their errors, so the intervals are taken over blocks of them."""
        sums = self.measure(model, data, self.score)
        block = np.unique(sums.pop("block")[0], return_inverse=True)[1]
        metrics = {}
        for name, each in sums.items():
            if mean := estimate(np.stack([np.bincount(block, row) for row in each])):
                power = 0.5 if "rmse" in name else 1.0
                low, high = (bound and max(0.0, bound) ** power for bound in (mean["low"], mean["high"]))
                metrics[name] = Estimate(mean=mean["mean"] ** power, low=low, high=high)
        return metrics

    def render(self, model: SeriesModel, out: Path, seed: int) -> None:
        require("tensors", "matplotlib")
        from .picture import draw_forecasts

        draw_forecasts(self, model, out, seed)


def _squared_error(predicted: Tensor, future: Tensor) -> Weighted:
    return Weighted((predicted - future.nan_to_num()) ** 2, ~future.isnan())


def _scale(training: np.ndarray, names: list[str]) -> np.ndarray:
    """Each column's mean and deviation, [2, D]."""
    if (empty := np.isnan(training).all(0)).any():
        raise InputError(
            f"The column {names[int(empty.argmax())]!r} has no values in the training rows. "
            "Choose the others with dataset.columns=[...]."
        )
    mean, deviation = np.nanmean(training, 0, np.float64), np.nanstd(training, 0, np.float64)
    return np.stack([mean, np.where(deviation > 1e-9 * np.abs(mean), deviation, 1.0)]).astype(np.float32)
