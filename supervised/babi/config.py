"""The settings of the task `babi`. Imports no torch."""

import logging
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from ...experiment.errors import InputError
from ...experiment.settings import Settings
from ..config import SupervisedConfig
from ..data_source import local_path
from .release import EXPECTED, check_tasks, find_tasks, in_order

log = logging.getLogger(__name__)

SAMPLES_PER_TASK = 120_000


def task_name(task: object) -> str:
    name = str(task).strip()
    return f"qa{int(name)}" if name.isdecimal() else name


class ReaderConfig(Settings):
    name: Literal["commnet", "independent"] = "commnet"
    channel: Literal["weighted", "mean"] = "weighted"  # mean: every sentence is heard alike
    width: int = Field(default=64, ge=2, le=4096)
    exchanges: int = Field(default=2, ge=0, le=16)
    parts: int = Field(default=2, ge=1, le=64)  # of a message, each with a weight of its own
    memory: int = Field(default=50, ge=1, le=10_000)  # the latest sentences that are read

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.width % self.parts:
            raise InputError(f"model.parts={self.parts} must divide model.width={self.width}.")
        return self


class StoriesConfig(Settings):
    tasks: tuple[str, ...] | None = Field(default=None, min_length=1)  # None: all. 2 stands for qa2
    folder: str | None = None  # of the release. None: en-10k, or the only one
    validation_share: float = Field(
        default=0.1, gt=0, lt=1
    )  # of a training file with no _valid.txt beside it

    @field_validator("tasks", mode="before")
    @classmethod
    def _name_tasks(cls, tasks: Any) -> Any:
        if tasks is None:
            return None
        given = tasks if isinstance(tasks, list | tuple) else str(tasks).split(",")
        return tuple(in_order(map(task_name, given)))


class BabiConfig(SupervisedConfig):
    needs_data: ClassVar[str | None] = EXPECTED
    main_metric: ClassVar[str] = "error"
    split_keys: ClassVar[tuple[str, ...]] = ()  # the test files are apart from the start

    model: ReaderConfig = Field(default_factory=ReaderConfig)
    dataset: StoriesConfig = Field(default_factory=StoriesConfig)
    time_noise: float = Field(default=0.1, ge=0, le=1)  # the chance of a gap after a sentence, in training
    solved: float = Field(default=1e-3, ge=0, le=1)  # a task's training ends below this expected error
    max_epochs: int = Field(default=100, ge=1)  # of one task

    def packed(self, is_new: bool) -> tuple[Self, dict[str, Path]]:
        """With the tasks by name, and unless `samples` is given, a budget for so many."""
        path = local_path(self.data or "")
        found = find_tasks(path, self.dataset.folder)
        names = self.dataset.tasks or tuple(name for name in found if "train" in found[name].parts)
        check_tasks(found, names or list(found), ("train", "test"), path)
        for name in found:
            if name in names and found[name].is_small:
                log.warning(
                    "%s has no 10k training file. It learns from its 1k one, and is scored apart.", name
                )
            elif name not in names and not self.dataset.tasks:
                log.warning("%s has no training file, and is left out.", name)
        samples = self.samples if "samples" in self.model_fields_set else SAMPLES_PER_TASK * len(names)
        dataset = self.dataset.model_copy(update={"tasks": names})
        return self.model_copy(update={"dataset": dataset, "samples": samples}), {}
