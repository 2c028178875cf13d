"""The settings of the task `fingerprint`. Imports no torch."""

from typing import ClassVar, Literal, NamedTuple, get_args

from pydantic import Field, field_validator

from ...experiment.settings import Settings
from ..config import TestConfig
from ..images.config import ImageConfig

SHIFTS = "fingerprints"  # their name among the task's kept values

AttackName = Literal["fgsm", "bim_a", "bim_b", "jsma", "cw", "adaptive", "recovered"]


class Defaults(NamedTuple):
    """For the settings that are left at None."""

    size: float
    response: float
    radius: float
    step: float
    adaptive_radius: float


GREY = Defaults(size=0.03, response=1.0, radius=0.4, step=0.01, adaptive_radius=0.3)
COLOUR = Defaults(size=0.01, response=1.5, radius=0.05, step=0.005, adaptive_radius=0.05)


class FingerprintSettings(Settings):
    count: int = Field(default=5, ge=1, le=1000)
    per_update: int = Field(default=1, ge=1, le=1000)  # drawn anew for each image of a training batch
    size: float | None = Field(default=None, gt=0, le=1)  # the most that a shift changes a pixel by
    response: float | None = Field(default=None, gt=0, le=2)  # the length of the expected response
    weight: float = Field(default=10.0, ge=0)  # of the fingerprint loss; 0 trains a plain classifier
    false_alarms: float = Field(default=0.05, gt=0, lt=1)  # the share of clean images that is rejected


class AttackConfig(TestConfig):
    attacks: list[AttackName] = Field(default_factory=lambda: list(get_args(AttackName)))
    successes: int = Field(default=500, ge=1)  # attacks go on until so many have succeeded
    slow_successes: int = Field(default=100, ge=1)  # the same for all but fgsm and bim
    radius: float | None = Field(default=None, gt=0, le=1)  # of fgsm and bim, in the maximum norm
    bim_step: float | None = Field(default=None, gt=0, le=1)
    bim_steps: int = Field(default=50, ge=1)
    jsma_share: float = Field(default=0.1, gt=0, le=1)  # of the pixel values, at most
    cw_rounds: int = Field(default=9, ge=1, le=30)
    cw_steps: int = Field(default=1000, ge=1)
    adaptive_radius: float | None = Field(default=None, gt=0, le=1)
    adaptive_steps: int = Field(default=200, ge=1)

    @field_validator("attacks", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value


class FingerprintConfig(ImageConfig):
    main_metric: ClassVar[str] = "accuracy"
    secrets: ClassVar[tuple[str, ...]] = (SHIFTS,)

    fingerprints: FingerprintSettings = Field(default_factory=FingerprintSettings)
    evaluation: AttackConfig = Field(default_factory=AttackConfig)  # pyright: ignore[reportIncompatibleVariableOverride]
