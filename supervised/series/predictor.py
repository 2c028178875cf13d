"""A trained `forecast` model, for new series in their own units."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from ...experiment.errors import InputError
from ..data_source import local_path
from .config import MAX_ROWS, SeriesConfig
from .model import SeriesModel
from .reader import read_series
from .task import SeriesForecastTask


class SeriesPredictor:
    def __init__(self, task: SeriesForecastTask, model: SeriesModel) -> None:
        self.task, self.model = task, model
        self.columns: list[str] = task.kept["columns"]
        self.seen, self.horizon = task.config.dataset.seen, task.config.dataset.horizon

    def predict(self, history: ArrayLike | str | Path, horizon: int | None = None) -> np.ndarray:
        """The rows that follow the last `seen` rows of `history`: [T, D] or [B, T, D] -> [..., horizon, D].

        `history` may be a table's path or a pandas data frame. A NaN is a missing value.
        """
        horizon = self.horizon if horizon is None else horizon
        if not isinstance(horizon, int | np.integer) or not 1 <= horizon <= MAX_ROWS:
            raise InputError(f"The horizon should be a whole number from 1 to {MAX_ROWS:,}, not {horizon!r}.")
        values = self._last_rows(history)
        mean, deviation = self.task.kept["scale"]
        seen = torch.as_tensor((values - mean) / deviation, dtype=torch.float32, device=self.task.device)
        seen = seen.reshape(-1, self.seen, len(self.columns))
        with torch.no_grad():
            if self.model.config.joint:
                future = self.model(seen, horizon)
            else:
                future = (
                    self.model(seen.mT.reshape(-1, self.seen, 1), horizon).reshape(len(seen), -1, horizon).mT
                )
        return future.cpu().double().numpy().reshape(*values.shape[:-2], horizon, -1) * deviation + mean

    def _from_table(self, path: Path, dataset: SeriesConfig) -> np.ndarray:
        last = [self._last_rows(each) for each in read_series(path, dataset, self.columns)[1]]
        return last[0] if len(last) == 1 else np.stack(last)

    def _last_rows(self, history: ArrayLike | str | Path) -> np.ndarray:
        """[..., seen, D]"""
        dataset = self.task.config.dataset
        if isinstance(history, str | Path):
            return self._from_table(local_path(str(history)), dataset)
        if {str(title) for title in getattr(history, "columns", ())} & set(self.columns):
            frame: Any = history
            with TemporaryDirectory() as folder:  # so that its dates count just as a file's do
                frame.to_csv(path := Path(folder, "history.csv"))
                return self._from_table(path, dataset.model_copy(update={"decimal": ".", "header": True}))
        try:
            values = np.asarray(history, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"The history should hold only numbers: {error}") from None
        values = values[:, None] if values.ndim == 1 else values
        if (
            values.ndim < 2
            or values.shape[-1] != len(self.columns)
            or values.shape[-2] < self.seen
            or not values.size
        ):
            raise InputError(
                f"The history has the shape {list(values.shape)}. The model needs at least {self.seen} rows "
                f"of {len(self.columns)} columns: {', '.join(self.columns[:10])}."
            )
        if np.isinf(values := values[..., -self.seen :, :]).any():
            raise InputError("The history holds an infinite value. Write NaN for a missing one.")
        return values
