"""Drives a task's trainer to its end, in this process or on Ray Train, and keeps the run's records."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import torch

from ..experiment.errors import InputError, RunError
from ..experiment.interrupts import catch_interrupts
from ..experiment.run_folder import RunFolder
from ..experiment.runs import Recorder, how_to_resume
from ..experiment.tracking import Tracker
from ..rl.placement import Layout
from ..rl.weights import get_weights
from .state import Position, State
from .task import Task
from .trainer import Report, Trainer
from .weights import build_model, using_torch

log = logging.getLogger(__name__)


class Learners(Protocol):
    def advance(self) -> Report: ...

    def snapshot(self) -> State: ...


class LearnersLost(Exception):
    """A process of Ray Train has died. The message gives Ray's account."""


def first_state(task: Task[Any], borrowed: State | None) -> State:
    """Fresh weights from the run's seed, or the best of the run that `init_from` names."""
    weights = get_weights(build_model(task, 0, borrowed and borrowed.best, f"{task.config.init_from}"))
    return State(Position(), task.kept, weights, weights)


def check_splits(task: Task[Any]) -> None:
    for name in ("train", "validation", "test")[: 2 if task.config.evaluation.samples == 0 else 3]:
        if len(getattr(task.splits, name)) == 0:
            raise InputError(f"{task.config.data or 'The data'} leaves no samples for the {name} split.")


class TrainingLoop:
    def __init__(
        self,
        folder: RunFolder,
        task: Task[Any],
        layout: Layout,
        tracker: Tracker,
        on_row: Callable[[dict[str, Any]], bool | None],
    ) -> None:
        self.folder, self.task, self.layout, self.tracker, self.on_row = folder, task, layout, tracker, on_row

    def run(self, state: State, seconds: float) -> State:
        """Train, and return the last state saved. Lost learners cost what followed the last save."""
        self.state, self.seconds = state, seconds
        restarts = self.task.config.resources.max_restarts
        for losses in range(1, restarts + 2):
            try:
                with self._learners() as learners:
                    self._iterate(learners)
                break
            except LearnersLost as error:
                if losses > restarts:
                    raise RunError(
                        f"{error}\nThe learners were lost {losses} times, and resources.max_restarts "
                        f"is {restarts}. {how_to_resume(self.folder)}"
                    ) from None
                samples = self.state.position.samples
                log.warning("A learner was lost. Restarting from the checkpoint at %s.", f"{samples:,}")
                self.tracker.rewind(samples)
        return self.state

    @contextmanager
    def _learners(self) -> Iterator[Learners]:
        task, layout = self.task, self.layout
        if layout.learners:
            from .ray_train import ray_learners

            with ray_learners(task, self.state, layout) as learners:
                yield learners
            return
        task.device = torch.device("cuda" if layout.gpus_per_learner else "cpu")
        with using_torch(task):
            yield Trainer(task, task.splits.train, task.splits.validation, self.state)

    def _iterate(self, learners: Learners) -> None:
        settings = self.task.config.checkpoint

        def save(seconds: float) -> None:
            state = learners.snapshot()
            (groups, record), (more, extra) = state.to_checkpoint(), self.task.publish(state.best)
            record |= extra | {"seconds": seconds}
            self.folder.checkpoints.save(state.position.samples, groups | more, record, settings.keep)
            self.state, self.seconds = state, seconds

        with catch_interrupts() as interrupt:
            recorder = Recorder(
                self.folder,
                self.tracker,
                self.on_row,
                save,
                every_seconds=settings.every_seconds,
                step=self.state.position.samples,
                seconds=self.seconds,
                interrupt=interrupt,
            )
            while True:
                report = learners.advance()
                stop = recorder.record(report.samples, report.row, is_last=report.finished)
                for note in report.notes:
                    log.info("%s", note)
                if stop or report.finished:
                    return
