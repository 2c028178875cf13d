"""The settings of the task `forecast`. Imports no torch."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from ...experiment.errors import InputError
from ...experiment.settings import Settings
from ...models.tensor_train.config import TensorTrainConfig
from ..config import SupervisedConfig

MAX_ROWS = 10_000  # that are seen, or predicted
BUILT_IN_ROWS = 100

Share = Annotated[float, Field(gt=0, lt=0.5)]


class SeriesConfig(Settings):
    seen: int = Field(default=96, ge=1, le=MAX_ROWS)  # rows
    horizon: int = Field(default=96, ge=1, le=MAX_ROWS)
    test_share: Share = 0.2  # the end of each series
    validation_share: Share = 0.1  # what comes before that
    # A table's columns go by name, or by number from 1.
    columns: tuple[str | int, ...] = ()  # to forecast; default: all that hold numbers, but for time and index
    time: str | int | None = None  # default: the column that looks like one; "none": go by the rows' order
    series: str | int | None = None  # tells the series of a long table apart
    header: bool | None = None  # whether a first row of numbers names the columns; default: if it stands out
    decimal: Literal[".", ","] | None = None
    # Without `data`:
    built_in: Literal["lorenz", "genz"] = "lorenz"
    sequences: int = Field(default=2000, ge=20, le=500_000)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @field_validator("columns", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [value]


class SeriesModelConfig(TensorTrainConfig):
    joint: bool = False  # the columns are one vector; if not, each is a series, and all share the weights
    patch: int = Field(default=1, ge=1, le=1000)  # rows that one step of the cell reads and predicts
    centre: bool = False  # predict relative to the mean of the seen rows, for series whose level drifts


class SeriesForecastConfig(SupervisedConfig):
    main_metric: ClassVar[str] = "mse"
    split_keys: ClassVar[tuple[str, ...]] = (*SupervisedConfig.split_keys, "dataset.time", "dataset.series")

    model: SeriesModelConfig = Field(default_factory=SeriesModelConfig)
    dataset: SeriesConfig = Field(default_factory=SeriesConfig)
    teacher_forcing: bool = False  # train on true inputs, not on the model's own predictions
    ramp: float = Field(default=0.0, ge=0, le=1)  # the share of training in which the horizon grows

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        seen, horizon, patch = self.dataset.seen, self.dataset.horizon, self.model.patch
        if seen % patch:
            fits = max(size for size in range(1, patch) if seen % size == 0)
            raise InputError(
                f"dataset.seen={seen} is no multiple of model.patch={patch}. Try model.patch={fits}."
            )
        if self.data is None and seen + horizon > BUILT_IN_ROWS:
            raise InputError(
                f"Give data=PATH: a table with a row for each time, or a folder of them. The built-in series "
                f"(presets forecast_lorenz and forecast_genz) have {BUILT_IN_ROWS} rows, too few for "
                f"dataset.seen={seen} and dataset.horizon={horizon}."
            )
        return self
