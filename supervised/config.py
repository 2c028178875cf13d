"""The settings that every supervised task has. Imports no torch, so that a mistake is reported at once."""

import math
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field

from ..experiment.config import Overrides, RunConfig, Source, Text, read_config
from ..experiment.errors import InputError
from ..experiment.settings import Settings, validate
from ..rl.config import SpeedConfig
from .presets import PRESET_FOLDER
from .registry import settings_class

MAX_SAMPLES = 10**13


class OptimConfig(Settings):
    """Each stage starts a new optimiser, and runs through the schedule once."""

    name: Literal["adam", "sgd", "rmsprop", "soap"] = "adam"
    batch: int = Field(default=128, ge=1, le=10_000_000)  # samples in one update, over all learners
    lr: float = Field(default=1e-3, gt=0)
    schedule: Literal["cosine", "linear", "constant"] = "cosine"
    warmup: float = Field(default=0.02, ge=0, lt=1)  # the share of a stage in which the rate rises
    final_share: float = Field(default=0.0, ge=0, le=1)  # of the rate, at the end of a stage
    weight_decay: float = Field(default=0.0, ge=0)  # Adam's is decoupled, as in AdamW
    momentum: float = Field(default=0.9, ge=0, lt=1)  # Adam's first beta
    max_grad_norm: float | None = Field(default=1.0, gt=0)  # None: no clipping

    def rate_share(self, start: float, end: float) -> float:
        """The share of the full rate for an update that takes a stage's progress from `start` to `end`."""
        if end < self.warmup:
            return end / self.warmup
        fallen = max(0.0, start - self.warmup) / (1 - self.warmup)
        left = {"cosine": (1 + math.cos(math.pi * fallen)) / 2, "linear": 1 - fallen, "constant": 1.0}
        return self.final_share + (1 - self.final_share) * left[self.schedule]


class ValidationConfig(Settings):
    every: int | None = Field(default=None, ge=1, le=MAX_SAMPLES)  # samples; None: fitted to the budget
    samples: int | None = Field(default=None, ge=1, le=MAX_SAMPLES)  # a fixed part of the split; None: all
    patience: int | None = Field(default=None, ge=1)  # a stage ends after so many validations with no gain


class TestConfig(Settings):
    """A task may subclass this, to add the settings of its own metrics."""

    __test__ = False

    samples: int | None = Field(default=None, ge=0, le=MAX_SAMPLES)  # None: the whole test split; 0: no test
    batch: int | None = Field(default=None, ge=1, le=10_000_000)  # also in validation; None: `optim.batch`


class SupervisedConfig(RunConfig):
    """A task's own class adds its sections, such as `model`."""

    # What `data` should name, as in "a folder of bAbI files". None if the task can make its own data.
    needs_data: ClassVar[str | None] = None
    main_metric: ClassVar[str] = "loss"  # what reports compare; sweeps rank by its validation figure
    higher_is_better: ClassVar[bool] = False
    # Names in the task's `kept`. Only its owner may read the run's folder, and `init_from` leaves them out.
    secrets: ClassVar[tuple[str, ...]] = ()
    # The keys that decide which samples are held out. A trained model keeps them, on its own data.
    split_keys: ClassVar[tuple[str, ...]] = tuple(
        f"dataset.{key}" for key in ("test", "test_share", "validation_share", "seed", "sequences")
    )

    task: str
    data: Text | None = None  # a file or folder
    samples: int = Field(default=100_000, ge=1, le=MAX_SAMPLES)  # the budget, over all stages
    optim: OptimConfig = Field(default_factory=OptimConfig)
    validation: ValidationConfig = Field(default_factory=ValidationConfig)
    evaluation: TestConfig = Field(default_factory=TestConfig)
    speed: SpeedConfig = Field(default_factory=SpeedConfig)

    def packed(self, is_new: bool) -> tuple[Self, dict[str, Path]]:
        """The config as a new run stores it, and the user's source files to copy into the run's game/.

        Unless `is_new`, the run exists already, and is carried on whatever its settings.
        """
        return self, {}


def load_config(source: Source | SupervisedConfig, overrides: Overrides = None) -> SupervisedConfig:
    """Read a preset, YAML file or dict, lay `overrides` over it, and check every key."""
    if isinstance(source, SupervisedConfig):
        source = source.model_dump(exclude_unset=True)
    data = read_config(source, overrides, PRESET_FOLDER)
    if "task" not in data:
        raise InputError("No task was named. Give a preset (see `huddle list`), a YAML file, or task=...")
    settings = settings_class(data["task"])
    if "steps" in data:
        raise InputError(
            f"{data['task']} learns from data, so its budget is in samples, not env steps. "
            f"Write samples={str(data['steps']).removesuffix('.0')}"
        )
    config = validate(settings, data)
    if config.resources.runners:
        raise InputError(
            f"{config.task} plays no games while it trains, so it has no runners. Use resources.cpus for "
            "more threads, or resources.learners for more processes."
        )
    if config.speed.compile is True:
        raise InputError("speed.compile is for runs that train in a game. Supervised tasks are not compiled.")
    if config.wandb.clips:
        raise InputError("wandb.clips is for runs that train in a game. Draw this one with `huddle render`.")
    if config.data is None and config.needs_data:
        raise InputError(f"{config.task} needs data=PATH: {config.needs_data}.")
    return config
