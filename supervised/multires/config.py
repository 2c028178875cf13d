"""The settings of the task `multires_tensor`. Imports no torch."""

from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ...experiment.errors import InputError
from ...experiment.settings import Settings
from ..config import SupervisedConfig

Cells = Annotated[int, Field(ge=1, le=2048)]
Grid = Annotated[tuple[Cells, ...], Field(min_length=2, max_length=3)]
Share = Annotated[float, Field(gt=0, lt=0.5)]
Column = str | int  # a name, or a number from 1


class ShotsConfig(Settings):
    columns: dict[Literal["player", "x", "y", "label", "name"], Column] = Field(default_factory=dict)
    others: tuple[tuple[Column, Column], ...] = ()  # the x and y columns of each defender
    reach: float = Field(default=6.0, gt=0)  # others count up to so far from the player, along x and along y
    field: tuple[float, float, float, float] | None = None  # x_min, y_min, x_max, y_max; default: fitted
    decimal: Literal[".", ","] | None = None
    test_share: Share = 0.2
    validation_share: Share = 0.2
    # Without `data`:
    planted: int = Field(default=100_000, ge=100, le=20_000_000)  # samples
    seed: int = Field(default=0, ge=0, lt=2**32)

    @model_validator(mode="after")
    def _check_field(self) -> Self:
        if self.field and not (self.field[0] < self.field[2] and self.field[1] < self.field[3]):
            raise InputError(f"dataset.field={list(self.field)} should be [x_min, y_min, x_max, y_max].")
        return self


class MultiresModelConfig(Settings):
    # "fixed" trains both ranks on the last level only, and "low_rank" starts there from random factors.
    schedule: Literal["multires", "fixed", "low_rank"] = "multires"
    # Each is [cells along x, along y], and for data with others the cells along each side of their square.
    levels: tuple[Grid, ...] = Field(
        default=((6, 6, 3), (12, 12, 6), (24, 24, 6), (48, 48, 6)), min_length=1, max_length=12
    )
    full_levels: int = Field(default=1, ge=0)  # so many train at full rank; the last of them is factorised
    rank: int = Field(default=5, ge=1, le=256)
    ridge: float = Field(default=10.0, ge=0)
    smooth: float = Field(default=1.0, ge=0)
    shared: float = Field(default=0.3, ge=0)

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if self.schedule == "multires" and self.full_levels > len(self.levels):
            raise InputError(
                f"model.full_levels={self.full_levels}, but model.levels has {len(self.levels)}."
            )
        for coarse, fine in pairwise(self.levels):
            if len(coarse) != len(fine) or any(a > b for a, b in zip(coarse, fine, strict=True)):
                raise InputError(
                    f"model.levels should be alike in length and go from coarse to fine, but {list(fine)} "
                    f"follows {list(coarse)}."
                )
        return self


class RefineConfig(Settings):
    """When a stage gives way to the next. It does so at the latest when its share of the budget is spent."""

    criterion: Literal[
        "loss", "gradient_norm", "gradient_variance", "gradient_entropy", "sign_entropy", "budget"
    ] = "loss"
    tolerance: float = Field(default=1e-3, ge=0, lt=1)  # a fall by less than this share counts as a rise
    entropy: float = Field(default=0.9, gt=0, lt=1)  # bits, above which a weight's gradient signs disagree
    disagreeing: float = Field(default=0.5, gt=0, lt=1)  # the share of weights that must, for sign_entropy
    full_lr: float = Field(default=0.03, gt=0)  # at full rank; `optim.lr` is for the factors


class MultiresConfig(SupervisedConfig):
    split_keys: ClassVar[tuple[str, ...]] = (
        *SupervisedConfig.split_keys,
        "dataset.planted",
        *(f"dataset.columns.{key}" for key in ("player", "x", "y")),
    )

    model: MultiresModelConfig = Field(default_factory=MultiresModelConfig)
    dataset: ShotsConfig = Field(default_factory=ShotsConfig)
    refine: RefineConfig = Field(default_factory=RefineConfig)
