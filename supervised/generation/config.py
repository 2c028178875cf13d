"""The settings of the task `generate`. Imports no torch."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from ...experiment.errors import InputError
from ...models.generative.config import GenerativeModelConfig
from ..config import SupervisedConfig
from ..trajectories.config import GoalConfig, TrajectoryConfig
from ..trajectories.forecast_config import ForecastConfig


class RolloutConfig(ForecastConfig):
    frames: int | None = Field(default=None, ge=1, le=100_000)  # to generate; None: the rest of a window
    label: int | None = Field(default=None, ge=0)  # sets the goal of a model with goal_kind=label
    temperature: float = Field(default=1.0, ge=0, le=10)  # of the macro-policy; 0 takes the likeliest goals


class GenerationConfig(SupervisedConfig):
    main_metric: ClassVar[str] = "fde"

    model: GenerativeModelConfig = Field(default_factory=GenerativeModelConfig)
    dataset: TrajectoryConfig = Field(default_factory=TrajectoryConfig)
    goals: GoalConfig = Field(default_factory=GoalConfig)
    forecast: RolloutConfig = Field(default_factory=RolloutConfig)
    augment: Literal["none", "mirror", "rotate"] = "none"  # training windows; "rotate" also mirrors
    crowd: int = Field(default=32, ge=1, le=1000)  # a training window keeps so many agents, near each other

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        window, seen, hold = self.dataset.window, self.forecast.seen, self.goals.window
        if seen >= window:
            raise InputError(
                f"forecast.seen={seen} leaves nothing of dataset.window={window} frames to generate."
            )
        if self.goals.labels == "window" and hold < window and window % hold:
            raise InputError(
                f"dataset.window={window} is no multiple of goals.window={hold}, so the last goal would "
                f"be cut short. Try goals.window={window}."
            )
        if self.model.places and self.augment == "rotate":
            raise InputError(
                "augment=rotate turns agents off their places. Set model.places=false, or augment=mirror."
            )
        if self.model.design == "talk" and not self.model.places:
            raise InputError("model.design=talk reads absolute positions, so it needs model.places=true.")
        return self
