"""The network with what surrounds it: gaps, levels and patches. Values are in standard deviations."""

import torch
from torch import Tensor, nn

from ...models.tensor_train.network import TensorTrainNetwork
from .config import SeriesModelConfig


def fill_gaps(values: Tensor) -> Tensor:
    """[B, T, D]. A missing value becomes the last known one, or else the first, or else the training mean."""
    missing = values.isnan()
    if not missing.any():
        return values
    times = torch.arange(values.shape[1], device=values.device)[:, None]
    first = missing.byte().argmin(1, keepdim=True)
    return values.gather(1, torch.where(missing, first, times).cummax(1).values).nan_to_num()


class SeriesModel(nn.Module):
    def __init__(self, config: SeriesModelConfig, columns: int) -> None:
        super().__init__()
        self.config = config
        self.network = TensorTrainNetwork(config, config.patch * (columns if config.joint else 1))

    def forward(self, seen: Tensor, horizon: int, teacher: Tensor | None = None) -> Tensor:
        """seen [B, T, D] -> [B, horizon, D]. With `teacher`, the true future, each step reads the truth."""
        (batch, rows, width), patch = seen.shape, self.config.patch
        given = fill_gaps(seen if teacher is None else torch.cat([seen, teacher], 1))
        level = given[:, :rows].mean(1, keepdim=True) if self.config.centre else 0.0
        given = (given[:, : given.shape[1] // patch * patch] - level).reshape(batch, -1, patch * width)
        first = rows // patch - 1  # the step that predicts the first future row
        predicted = self.network(given, first - (-horizon // patch))[:, first:]
        return predicted.reshape(batch, -1, width)[:, :horizon] + level
