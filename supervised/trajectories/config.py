"""The `dataset` and `goals` sections of a trajectory task's config."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from ...experiment.errors import unknown_name
from ...experiment.settings import Settings

NAMED_FIELDS = ("auto", "court", "half_court")

Column = Literal["frame", "seconds", "agent", "x", "y", "role", "sequence", "group"]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(gt=0, le=0.5)]


class TrajectoryConfig(Settings):
    window: int = Field(default=50, ge=3, le=10_000)  # frames
    stride: int = Field(default=5, ge=1)  # frames between the starts of training windows
    held_out_stride: int | None = Field(
        default=None, ge=1
    )  # default: validation and test windows do not overlap
    every: int = Field(default=1, ge=1, le=10_000)  # keep every n-th frame
    frame_seconds: Positive | None = None  # of files with no clock; those with one are thinned to it
    clock: Literal["up", "down"] | None = None  # how a table's time counts; default: up, unless in doubt
    field: str | tuple[float, float, float, float] = "auto"  # a name, or x_min, y_min, x_max, y_max
    test: tuple[str, ...] = ()  # the groups to test on; default: those that the data mark, or `test_share`
    test_share: Share = 0.2
    validation_share: Share = 0.1  # of what is not test data
    seed: int = Field(default=0, ge=0, lt=2**32)  # of the split and the built-in data
    built_in: Literal["boids", "formations"] = "boids"  # what is used when no `data` is named
    sequences: int = Field(default=3072, ge=20, le=500_000)  # of a built-in data set
    max_gap: int = Field(default=2, ge=0, le=1000)  # so many missing frames in a row are interpolated
    partial: bool = False  # keep agents that are seen in only a part of a window
    columns: dict[Column, str | int] = Field(default_factory=dict)  # a table's, by name or number from 1
    decimal: Literal[".", ","] | None = None

    @property
    def finest_stride(self) -> int:
        return min(self.stride, self.held_out_stride or self.window)

    @field_validator("test", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        return [str(name) for name in (value if isinstance(value, list | tuple) else [value])]

    @field_validator("field", mode="before")
    @classmethod
    def _name_or_rectangle(cls, value: Any) -> Any:
        if isinstance(value, str):
            if value not in NAMED_FIELDS:
                raise unknown_name("dataset.field", value, NAMED_FIELDS)
        elif not (
            isinstance(value, list | tuple)
            and len(value) == 4
            and all(isinstance(edge, int | float) for edge in value)
            and value[0] < value[2]
            and value[1] < value[3]
        ):
            raise ValueError(
                f"it should be [x_min, y_min, x_max, y_max], or one of {', '.join(NAMED_FIELDS)}"
            )
        return value


class GoalConfig(Settings):
    labels: Literal["stationary", "window"] = "stationary"
    cell: Positive | None = None  # a goal's side; default: 5 ft on a court, else a tenth of the longer side
    speed: Positive | None = None  # per second, below which an agent stands; default: see `Labeller.fit`
    window: int = Field(default=25, ge=1)  # frames, for labels=window
