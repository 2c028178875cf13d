"""The settings of the task `player`. Imports no torch."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from ...experiment.errors import InputError
from ...experiment.settings import Settings
from ..config import SupervisedConfig
from ..trajectories.config import GoalConfig, TrajectoryConfig
from ..trajectories.forecast_config import ForecastConfig


class PlayerModelConfig(Settings):
    name: Literal["attention", "concatenation", "gru_cnn", "cnn"] = "attention"
    encoder: Literal["raster", "coordinates"] = "raster"
    cell: Literal["gru", "lstm"] = "gru"
    width: int = Field(default=96, ge=4, le=4096)
    raster_cells: int = Field(default=25, ge=4, le=200)  # along the longer side: 2 ft each on a half court
    channels: int = Field(default=8, ge=1, le=256)  # of the first convolution; the second has twice as many
    reach: int = Field(default=8, ge=1, le=32)  # there are (2 reach + 1)^2 actions
    action_cell: float | None = Field(
        default=None, gt=0
    )  # None: the reach covers 99.5% of steps on each axis

    @property
    def has_goals(self) -> bool:
        return self.name in ("attention", "concatenation")


class PlayerForecastConfig(ForecastConfig):
    seen: int = Field(default=10, ge=2, le=10_000)
    rollouts: int = Field(default=5, ge=0, le=1000)  # 0: test the accuracies alone
    player: int = Field(default=0, ge=0)  # whom to draw, unless `goals` names somebody
    urgency: float = Field(default=3.0, ge=0, le=100)  # how hard a set goal pulls; 1: as in the data
    hold: int = Field(default=8, ge=1)  # frames after which a goal is drawn anew, even with no stop


class StageShares(Settings):
    """How a hierarchy spends its budget, in relative parts. A flat model spends all on the micro-policy."""

    micro: float = Field(default=15, gt=0)
    macro: float = Field(default=15, gt=0)
    join: float = Field(default=5, gt=0)
    together: float = Field(default=65, gt=0)
    together_lr: float = Field(default=1.0, gt=0)  # as a share of optim.lr


class PlayerConfig(SupervisedConfig):
    main_metric: ClassVar[str] = "action_loss"

    model: PlayerModelConfig = Field(default_factory=PlayerModelConfig)
    stages: StageShares = Field(default_factory=StageShares)
    dataset: TrajectoryConfig = Field(default_factory=TrajectoryConfig)
    goals: GoalConfig = Field(default_factory=GoalConfig)
    forecast: PlayerForecastConfig = Field(default_factory=PlayerForecastConfig)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        window, seen = self.dataset.window, self.forecast.seen
        if seen >= window:
            raise InputError(f"forecast.seen={seen} leaves nothing of dataset.window={window} to generate.")
        if self.forecast.goals and not self.model.has_goals:
            raise InputError(f"model.name={self.model.name} has no goals, so forecast.goals cannot steer it.")
        return self
