"""Series cut into windows of seen and future rows, and split so that no future row is in two splits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...experiment.errors import InputError
from ..data import Splits, split_rows
from .config import SeriesConfig


@dataclass(frozen=True)
class Windows:
    """A sample is a window of all columns if `joint`, else of one."""

    values: np.ndarray  # [R, D]: all series end to end, with NaN where a value is missing
    starts: np.ndarray  # [W]
    blocks: np.ndarray  # [W]: windows of different blocks overlap little, so they count as independent
    length: int
    joint: bool

    def __len__(self) -> int:
        return len(self.starts) * (1 if self.joint else self.values.shape[1])

    def __getitem__(self, rows: np.ndarray, /) -> dict[str, np.ndarray]:
        column, window = np.divmod(rows, len(self.starts))
        times = self.starts[window, None] + np.arange(self.length)
        if self.joint:
            values, columns = self.values[times], np.tile(np.arange(self.values.shape[1]), (len(rows), 1))
        else:
            values, columns = self.values[times, column[:, None], None], column[:, None]
        return {"values": values, "columns": columns, "block": self.blocks[window]}


def split_in_time(
    series: Sequence[np.ndarray], config: SeriesConfig, joint: bool
) -> tuple[Splits, np.ndarray]:
    """The splits, and the training rows. A held-out window may see earlier rows, as a real forecast does."""
    seen, horizon = config.seen, config.horizon
    values, offset = np.concatenate(series).astype(np.float32), 0
    starts, training = ([], [], []), []
    for rows in map(len, series):
        tested = rows - round(config.test_share * rows)
        edges = [0, tested - round(config.validation_share * rows), tested, rows]
        for split, first, end in zip(starts, edges, edges[1:], strict=False):
            split.append(offset + np.arange(max(0, first - seen), end - seen - horizon + 1))
        training.append(values[offset : offset + edges[1]])
        offset += rows
    filled = np.cumulative_sum(~np.isnan(values).all(1), include_initial=True)
    parts = []
    for split in map(np.concatenate, starts):
        middle = filled[split + seen]
        split = split[(middle > filled[split]) & (filled[split + seen + horizon] > middle)]
        parts.append(Windows(values, split, split // (2 * horizon), seen + horizon, joint))
    if not all(parts):
        raise _too_short(max(map(len, series)), config)
    return Splits(*parts), np.concatenate(training)


def split_by_series(series: np.ndarray, config: SeriesConfig, joint: bool) -> tuple[Splits, np.ndarray]:
    """As `split_in_time`, for independent series [N, T, D]. Each gives one window, from its start."""
    count, rows, width = series.shape
    values, length = series.reshape(-1, width).astype(np.float32), config.seen + config.horizon
    chosen = split_rows(count, config.validation_share, config.test_share)
    splits = Splits(*(Windows(values, rows * each, each, length, joint) for each in chosen))
    return splits, series[chosen[0], :length].reshape(-1, width)


def _too_short(rows: int, config: SeriesConfig) -> InputError:
    held_out = min(config.validation_share, config.test_share)
    trained = 1 - config.validation_share - config.test_share
    needed = int(max(config.horizon / held_out, (config.seen + config.horizon) / trained)) + 2
    if rows >= needed:
        return InputError("The training, validation or test part of the series holds no values.")
    fits = max(1, int(min(held_out, trained / 2) * rows / 2))
    return InputError(
        f"The longest series has {rows:,} rows, but dataset.seen={config.seen} and dataset.horizon="
        f"{config.horizon} need about {needed:,}. Try dataset.seen={fits} dataset.horizon={fits} "
        "model.patch=1."
    )
