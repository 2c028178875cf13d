"""One learner's way through the stages: batches, validation, and the choice of the best weights.

Everything random follows from the seed and the count of samples, so a run resumes exactly, and with any
number of learners.
"""

import copy
import math
import time
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from ..experiment.errors import InputError, RunError
from ..rl.weights import get_weights, set_weights
from .data import Dataset, at_most
from .state import Position, State
from .task import Stage, Step, Task, seed_batch
from .updates import Updater
from .weights import NOISE, ORDER, WEIGHTS, build_model, seed_for

ROWS = 100  # of metrics in a run, unless that puts more than MOST_ROW_UPDATES into one
MOST_ROW_UPDATES = 500
VALIDATIONS = 20  # in a stage, unless they would take over a tenth of its time
PAUSE_SECONDS = 1.0  # how often the caller gets to save or stop
MOST_SKIPPED = 10  # updates in a row that are not finite


@dataclass(frozen=True)
class Report:
    samples: int
    finished: bool
    row: dict[str, Any] | None  # None for a pause between two rows
    notes: list[str] = field(default_factory=list)


class Trainer:
    """Learner number `rank` of `learners`. All of them hold the same state."""

    def __init__(
        self,
        task: Task[Any],
        train: Dataset,
        validation: Dataset,
        state: State,
        rank: int = 0,
        learners: int = 1,
    ) -> None:
        self.task, self.config, self.rank, self.learners = task, task.config, rank, learners
        self._splits = train, validation
        self.stages = list(task.stages())
        self.position, self.best = copy.deepcopy(state.position), state.best
        self.position.finished_budget = None
        task.kept = copy.deepcopy(state.kept)
        self._take_stage_data()
        self.model = build_model(task, self.position.stage, state.latest, "the run's checkpoint")
        self.updater = Updater(task, self.model, self.stage, learners)
        self.updater.set_state(state.optimiser)
        self._skipped = 0

    @property
    def stage(self) -> Stage:
        return self.stages[self.position.stage]

    @property
    def stage_length(self) -> int:
        """This stage's share of the budget that was left when it began."""
        at = self.position
        share = self.stage.share / sum(stage.share for stage in self.stages[at.stage :])
        length = max(1, round(share * (self.config.samples - at.stage_start)))
        return min(length, self.stage.most or length)

    def advance(self) -> Report:
        """Train until a row of metrics is due, or for about a second."""
        at, length = self.position, self.stage_length
        if at.samples - at.stage_start >= length:  # on resuming with a budget that is spent
            self._validate()
            notes = self._end_stage(early=True)
            return Report(at.samples, self.position.finished_budget is not None, None, notes)
        per_row = min(max(1, self.config.samples // ROWS), MOST_ROW_UPDATES * self.batch)
        every = self.config.validation.every or max(length // VALIDATIONS, 3 * len(self.validation))
        pause = time.monotonic() + PAUSE_SECONDS
        self.updater.start_training()
        while True:
            before = at.samples - at.stage_start
            after = before + self.batch
            share = self.config.optim.rate_share(min(1.0, before / length), after / length)
            lr = share * (self.stage.lr or self.config.optim.lr)
            self._update(lr, min(1.0, before / length))
            is_spent = after >= length
            validates = is_spent or after // every > before // every
            if validates or after // per_row > before // per_row:
                break
            if self._any(time.monotonic() > pause):
                return Report(at.samples, False, None)

        row = {"epochs": round(at.samples / len(self.train), 4), "stage": at.stage, "lr": lr}
        row |= {name: total / weight for name, (total, weight) in at.tally.items() if weight}
        at.tally, notes = {}, []
        if validates:
            row |= {f"validation/{name}": value for name, value in self._validate().items()}
            if is_spent or self._stage_is_over():
                notes = self._end_stage(early=not is_spent)
        return Report(at.samples, self.position.finished_budget is not None, row, notes)

    def snapshot(self) -> State:
        latest = get_weights(self.model)
        best = latest if self.position.chosen is None else self.best
        return State(*copy.deepcopy((self.position, self.task.kept)), latest, best, self.updater.get_state())

    def _take_stage_data(self) -> None:
        self.train, validation = (self.task.stage_data(split, self.stage) for split in self._splits)
        self.validation = at_most(validation, self.config.validation.samples)
        self.batch = max(self.learners, min(self.config.optim.batch, len(self.train)))

    def _update(self, lr: float, progress: float) -> None:
        task, at = self.task, self.position
        own = slice(self.rank * self.batch // self.learners, (self.rank + 1) * self.batch // self.learners)
        seeds = (seed_for(task, NOISE, at.samples, user) for user in (0, 1 + self.rank))
        step = Step(self.stage, progress, True, seed_batch(task.device, *seeds), self.batch, own, task.device)
        sums = self.updater.update(task.fetch(self.train, self._next_rows()[own]), step, lr)
        at.samples += self.batch
        self._skipped = 0 if sums else self._skipped + 1
        if self._skipped >= MOST_SKIPPED:
            raise self._diverged(
                f"The loss or its gradient was not finite in {MOST_SKIPPED} updates in a row"
            )
        for name, (total, weight) in (sums or {"skipped_updates": [1.0, 0.0]}).items():
            tally = at.tally.setdefault(name, [0.0, 0.0])
            tally[:] = tally[0] + total, tally[1] + weight if sums else 1.0

    def _next_rows(self) -> np.ndarray:
        """Epochs follow each other without a gap, so every batch is full."""
        epoch, start = divmod(self.position.samples, len(self.train))
        rows = np.empty(0, np.int64)
        while (missing := self.batch - len(rows)) > 0:
            order = _shuffled(len(self.train), seed_for(self.task, ORDER, epoch))
            rows, epoch, start = np.concatenate([rows, order[start : start + missing]]), epoch + 1, 0
        return rows

    def _validate(self) -> dict[str, float]:
        at, stage = self.position, self.stage
        for buffer in self.model.buffers() if self.learners > 1 else ():  # such as batch statistics
            torch.distributed.broadcast(buffer, 0)
        self.task.calibrate(self.model.eval(), self.validation)
        part = slice(self.rank, None, self.learners)
        sums = self.task.measure(self.model.eval(), self.validation, self.task.validate, stage, part)
        parts: list[Any] = [{name: each.sum(1) for name, each in sums.items()}] * self.learners
        if self.learners > 1:
            torch.distributed.all_gather_object(parts, parts[0])
        totals = {name: np.sum([part[name] for part in parts if name in part], 0) for name in parts[0]}
        figures = {name: float(total / weight) for name, (total, weight) in totals.items() if weight}
        if stage.select and stage.select not in figures:
            raise InputError(f"The validation data give no {stage.select}, by which the weights are chosen.")

        sign = 1 if stage.higher_is_better else -1
        score = sign * figures[stage.select] if stage.select else len(at.history)
        so_far = sign * at.validation[stage.select] if stage.select and at.validation else -math.inf
        if math.isfinite(score) and score > so_far:
            at.chosen, self.best = len(at.history), get_weights(self.model)
        at.history.append(figures)
        return figures

    def _stage_is_over(self) -> bool:
        at, patience = self.position, self.config.validation.patience
        if patience and len(at.history) - 1 - (-1 if at.chosen is None else at.chosen) >= patience:
            return True
        return self._any(self.task.stage_is_over(self.model, self.stage, at.history))

    def _end_stage(self, early: bool) -> list[str]:
        at, stage = self.position, self.stage
        if at.chosen is None:
            raise self._diverged(f"The validation {stage.select} was never finite")
        what = f"Stage {stage.name}" if len(self.stages) > 1 else "Training"
        best = (
            f" Its best validation {stage.select} is {at.validation[stage.select]:.4g}."
            if stage.select
            else ""
        )
        notes = [f"{what} ended{' early' * early} at {at.samples:,} samples.{best}"]
        if at.stage == len(self.stages) - 1:  # the latest weights stay, in case the budget is raised
            at.finished_budget = self.config.samples
            return notes if early or at.stage else []
        set_weights(self.model, self.best)
        self.updater.unfreeze()
        self.position = Position(at.samples, at.stage + 1, stage_start=at.samples)
        self._take_stage_data()
        seed_batch(self.task.device, 0, seed_for(self.task, WEIGHTS, self.position.stage))
        seed_batch(torch.device("cpu"), 0, seed_for(self.task, WEIGHTS, self.position.stage))
        self.model = self.task.enter_stage(self.model, self.stage).to(self.task.device)
        for tensor in self.model.state_dict().values() if self.learners > 1 else ():
            torch.distributed.broadcast(tensor, 0)
        self.updater = Updater(self.task, self.model, self.stage, self.learners)
        return notes

    def _any(self, flag: bool) -> bool:
        """Whether any learner says so."""
        if self.learners == 1:
            return flag
        votes = torch.tensor(float(flag), device=self.task.device)
        torch.distributed.all_reduce(votes)
        return votes.item() > 0

    def _diverged(self, what: str) -> RunError:
        return RunError(
            f"{what}, at {self.position.samples:,} samples. Look for missing or huge values in the data, "
            f"or lower optim.lr (now {self.config.optim.lr:g})."
        )


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
