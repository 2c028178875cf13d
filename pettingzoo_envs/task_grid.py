"""What `crafting_v0` and `two_goals_v0` share: one agent on a square grid, with a task for each episode.

One game's `cells` is int64 [1 + things, 2]: the (row, column) of the agent, then of each thing.
Its observation is a window that always holds the whole grid, [2 side - 1, 2 side - 1, things + 1], with the
last channel for what lies off the grid; then its `flags`.
"""

from typing import Annotated, ClassVar

import numpy as np
from gymnasium.spaces import Discrete, MultiBinary
from pydantic import BeforeValidator, Field

from ..experiment.errors import InputError, unknown_name
from ..experiment.settings import Settings
from .batched_game import Batch, BatchedGame
from .compiling import kernel, rule
from .random_stream import below
from .spec import GameSpec, Kind
from .team_env import View

UP, DOWN, LEFT, RIGHT = range(4)
GONE = -1  # the row of a thing that has left the grid
STEP_COST, PRIZE = 0.1, 1.0


@rule
def walk(cells: np.ndarray, side: int, action: int) -> None:
    cells[0, 0] = min(max(cells[0, 0] + int(action == DOWN) - int(action == UP), 0), side - 1)
    cells[0, 1] = min(max(cells[0, 1] + int(action == RIGHT) - int(action == LEFT), 0), side - 1)


@rule
def underfoot(cells: np.ndarray) -> int:
    """The thing on the agent's cell, or -1."""
    for thing in range(len(cells) - 1):
        if cells[1 + thing, 0] == cells[0, 0] and cells[1 + thing, 1] == cells[0, 1]:
            return thing
    return -1


@rule
def observe(batch: Batch, b: int, cells: np.ndarray, flags: np.ndarray, side: int) -> None:
    seen, span, channels = batch.observations[b, 0], 2 * side - 1, len(cells)
    top, left = cells[0, 0] - side + 1, cells[0, 1] - side + 1
    for i in range(len(seen)):
        seen[i] = 0
    for row in range(span):
        for column in range(span):
            on_grid = 0 <= top + row < side and 0 <= left + column < side
            seen[(row * span + column + 1) * channels - 1] = not on_grid
    for thing in range(channels - 1):
        if cells[1 + thing, 0] != GONE:
            seen[((cells[1 + thing, 0] - top) * span + cells[1 + thing, 1] - left) * channels + thing] = 1
    for i in range(len(flags)):
        seen[span * span * channels + i] = flags[i]


@rule
def settle(batch: Batch, b: int, succeeded: bool, limit: int) -> None:
    """Pay for a step, and end the episode if the task is done or the time is up."""
    batch.rewards[b, 0] = PRIZE * succeeded - STEP_COST
    batch.done[b] = done = succeeded or batch.steps[b] >= limit
    batch.terminated[b, 0], batch.truncated[b, 0] = succeeded, done and not succeeded
    batch.first[b, 0], batch.metrics[b, 0] = False, succeeded


@kernel
def start_games(
    batch: Batch,
    cells: np.ndarray,
    flags: np.ndarray,
    task: np.ndarray,
    drawn: np.ndarray,
    side: int,
    which: np.ndarray,
) -> None:
    for b in range(len(which)):
        if which[b]:
            task[b, 0] = drawn[below(batch.streams[b], len(drawn))]
            placed = 0
            while placed < cells.shape[1]:
                row, column = divmod(below(batch.streams[b], side * side), side)
                cells[b, placed, 0], cells[b, placed, 1] = row, column
                is_free = True
                for other in range(placed):
                    is_free &= cells[b, other, 0] != row or cells[b, other, 1] != column
                placed += is_free
            for i in range(flags.shape[1]):
                flags[b, i] = 0
            batch.acts[b, 0] = batch.first[b, 0] = True
            observe(batch, b, cells[b], flags[b], side)


TaskNames = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class TaskGridSettings(Settings):
    tasks: TaskNames | None = Field(default=None, min_length=1)  # drawn from; None: all but the held out
    held_out: TaskNames = Field(default_factory=list)


class TaskGrid(BatchedGame):
    """A subclass's `Settings` adds `side` and `max_steps`, and its `build` calls `build_grid`."""

    metrics = ("success_rate",)
    things: ClassVar[int]
    flags: ClassVar[int]
    actions: ClassVar[int]

    def build_grid(self, tasks: tuple[str, ...]) -> GameSpec:
        settings = self.settings
        for key in ("tasks", "held_out"):
            for task in getattr(settings, key) or ():
                if task not in tasks:
                    raise unknown_name(f"task in env.{key}:", task, tasks)
        drawn = settings.tasks or [task for task in tasks if task not in settings.held_out]
        if not drawn:
            raise InputError("env.held_out leaves no task to play.")
        self._drawn = np.array([tasks.index(task) for task in drawn])
        self.world = {
            "cells": np.zeros((self.games, 1 + self.things, 2), np.int64),
            "flags": np.zeros((self.games, self.flags), np.uint8),
            "task": np.zeros((self.games, 1), np.int64),
        }
        bits = (2 * settings.side - 1) ** 2 * (self.things + 1) + self.flags
        return GameSpec(
            agents=("agent_0",),
            kinds=(Kind("agent", (0,), MultiBinary(bits), Discrete(self.actions)),),
            main_metric="success_rate",
            max_steps=settings.max_steps,
            tasks=tasks,
            held_out_tasks=tuple(settings.held_out),
        )

    def start(self, which: np.ndarray) -> None:
        cells, flags, task = self.world.values()
        start_games(self.batch, cells, flags, task, self._drawn, self.settings.side, which)

    def view(self) -> View:
        return super().view()._replace(task=self.world["task"])
