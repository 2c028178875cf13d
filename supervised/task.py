"""What a supervised task gives the loop: its data, model, loss and metrics."""

import json
import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from ..experiment.errors import InputError
from ..experiment.statistics import Estimate
from ..pettingzoo_envs.team_env import Arrays
from ..rl.user_code import UserCode
from .config import SupervisedConfig
from .data import Dataset, Splits, at_most
from .data_source import fingerprint, local_path, training_data
from .figures import Figures, estimate, per_sample

log = logging.getLogger(__name__)

Batch = dict[str, Tensor]  # on the model's device, with float64 turned into float32


@dataclass(frozen=True)
class Stage:
    """A part of training. It ends with its best weights, and leaves its unused budget to later stages."""

    name: str = "train"
    share: float = 1.0  # of the budget, relative to the other stages'
    trains: tuple[str, ...] | None = None  # names of the model's parts, such as "macro.head"; None: all
    lr: float | None = None  # None: `optim.lr`
    select: str | None = "loss"  # the figure of `validate` that picks the best weights; None: the last ones
    higher_is_better: bool = False
    most: int | None = None  # samples, however large its share is


@dataclass(frozen=True)
class Step:
    """Where a batch stands, and its noise. Torch's own generator is seeded for each batch too.

    `normal` and `uniform` give a sample the same noise however many learners share its batch.
    """

    stage: Stage
    progress: float  # through the stage, 0 to 1; 1 in validation and testing
    training: bool
    generator: torch.Generator
    batch: int  # the samples of all learners
    rows: slice  # this learner's among them
    device: torch.device

    def normal(self, *shape: int) -> Tensor:
        """[B, *shape]"""
        return torch.randn(self.batch, *shape, generator=self.generator, device=self.device)[self.rows]

    def uniform(self, *shape: int) -> Tensor:
        """[B, *shape], from 0 to 1."""
        return torch.rand(self.batch, *shape, generator=self.generator, device=self.device)[self.rows]


class Task[Config: SupervisedConfig](ABC):
    """A task defines `read`, `build_model` and `loss`. Every other method has a default."""

    rates: ClassVar[tuple[str, ...]] = ()  # the figures that lie between 0 and 1, for their intervals
    bfloat16_pays: bool = False  # whether `speed.precision=auto` runs the training loss in bfloat16

    def __init__(self, config: Config, kept: Mapping[str, Any] | None = None) -> None:
        self.config = config
        # Arrays and JSON values that are saved with the weights, and appear in no config or log.
        self.kept: dict[str, Any] = dict(kept or {})
        self.device = torch.device("cpu")  # the loop sets it
        self.code = UserCode()  # the run's copies of the user's source files
        self.expected_data: str | None = None  # the fingerprint of the data that a saved model learned from

    @abstractmethod
    def read(self) -> Splits:
        """Read `config.data`, or make data. Bad data raises InputError. Use the result through `splits`."""

    @abstractmethod
    def build_model(self, stage: Stage) -> nn.Module:
        """The model as it is in `stage`. It may depend on `config` and `kept` only. Torch is seeded."""

    @abstractmethod
    def loss(self, model: Any, batch: Batch, step: Step) -> Figures:
        """The figure "loss" is minimised, and all are logged."""

    def stages(self) -> Sequence[Stage]:
        return [Stage()]

    def stage_data(self, data: Dataset, stage: Stage) -> Dataset:
        """The part of the training or validation split that a stage uses."""
        return data

    def enter_stage(self, model: Any, stage: Stage) -> nn.Module:
        """A later stage's model, from the best of the one before. It must match `build_model(stage)`."""
        return model

    def after_backward(self, model: Any, step: Step) -> None:  # noqa: B027
        """Sees the whole batch's gradients, before clipping. Whatever it tallies belongs in `kept`."""

    def stage_is_over(self, model: Any, stage: Stage, history: Sequence[Mapping[str, float]]) -> bool:
        """Asked after each validation, with this stage's validation figures so far."""
        return False

    def calibrate(self, model: Any, validation: Dataset) -> None:  # noqa: B027
        """Called before each validation. A threshold that it sets in a buffer is saved with the weights."""

    def validate(self, model: Any, batch: Batch, step: Step) -> Figures:
        """Figures of a validation batch, with no gradients and the same noise every time."""
        return self.loss(model, batch, step)

    def score(self, model: Any, batch: Batch, step: Step) -> Figures:
        """Figures of a test batch."""
        return self.validate(model, batch, step)

    def test(self, model: Any, data: Dataset) -> dict[str, Estimate]:
        """The test metrics. Extend it for those that are no means over samples, using `batches`."""
        sums = self.measure(model, data, self.score)
        estimates = {name: estimate(each, rate=name in self.rates) for name, each in sums.items()}
        return {name: each for name, each in estimates.items() if each}

    def render(self, model: Any, out: Path, seed: int) -> None:
        """Write the picture or clip for `huddle render`. `out`'s suffix gives the format."""
        raise InputError(f"The task {self.config.task} has nothing to draw.")

    def publish(self, weights: Arrays) -> tuple[dict[str, Arrays], dict[str, Any]]:
        """Further groups and state for each checkpoint, by which other code reads the best weights."""
        return {}, {}

    # What follows is for tasks to call.

    @cached_property
    def splits(self) -> Splits:
        config = self.config
        if config.data is None:
            return self.read()
        path = (training_data if self.expected_data else local_path)(config.data)
        if self.expected_data and fingerprint(path) != self.expected_data:
            log.warning("%s has changed since training, so its test split may hold training samples.", path)
        self.config = config.model_copy(update={"data": str(path)})  # `read` always finds a local path
        try:
            return self.read()
        finally:
            self.config = config

    def keep[Kept](self, name: str, make: Callable[[], Kept]) -> Kept:
        """A vocabulary, scale or secret: made when a new run first asks, and from then on read back."""
        if name not in self.kept:
            value = make()
            if not isinstance(value, np.ndarray):  # now, so that a resumed run finds the very same types
                value = json.loads(json.dumps(value, default=lambda array: array.tolist()))
            self.kept[name] = value
        return self.kept[name]

    def fetch(self, data: Dataset, rows: np.ndarray) -> Batch:
        tensors = {name: torch.as_tensor(array) for name, array in data[rows].items()}
        return {
            name: tensor.to(self.device, torch.float32 if tensor.dtype == torch.float64 else None)
            for name, tensor in tensors.items()
        }

    def batches(
        self, data: Dataset, stage: Stage | None = None, limit: int | None = None, part: slice = slice(None)
    ) -> Iterator[tuple[Batch, Step]]:
        """At most `limit` samples in order, with noise that is the same on every pass and in every run."""
        data = at_most(data, limit)
        size, stage = self.config.evaluation.batch or self.config.optim.batch, stage or self.stages()[-1]
        for start in range(0, len(data), size)[part]:
            rows = np.arange(start, min(start + size, len(data)))
            generator = seed_batch(self.device, 2 * start, 2 * start + 1)
            yield (
                self.fetch(data, rows),
                Step(stage, 1.0, False, generator, len(rows), slice(None), self.device),
            )

    def measure(
        self,
        model: Any,
        data: Dataset,
        figures_of: Callable[[Any, Batch, Step], Figures],
        stage: Stage | None = None,
        part: slice = slice(None),
    ) -> dict[str, np.ndarray]:
        """Each figure's totals and weights, [2, samples], for `figures.estimate`."""
        sums = defaultdict(list)
        with torch.no_grad():
            for batch, step in self.batches(data, stage, part=part):
                for name, figure in figures_of(model, batch, step).items():
                    sums[name].append(per_sample(figure, step.batch).detach())
        return {name: torch.cat(each, 1).cpu().double().numpy() for name, each in sums.items()}


def seed_batch(device: torch.device, shared: int, own: int) -> torch.Generator:
    """Seed torch's generator on `device` with `own`, and return another that is seeded with `shared`."""
    # Unlike torch.manual_seed, this takes microseconds.
    default = torch.cuda.default_generators[device.index or 0] if device.type == "cuda" else None
    (default or torch.default_generator).manual_seed(own)
    return torch.Generator(device).manual_seed(shared)
