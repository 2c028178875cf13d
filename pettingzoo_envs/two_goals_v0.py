"""Walk to one goal, or to two in a given order. The flags say which are visited. See docs/recursion.md."""

import numpy as np
from pydantic import Field

from .batched_game import Batch
from .compiling import kernel
from .spec import GameSpec
from .task_grid import TaskGrid, TaskGridSettings, observe, settle, underfoot, walk

TASKS = ("visit a", "visit b", "visit a then b", "visit b then a")
ROUTES = np.array([[0, 0], [1, 1], [0, 1], [1, 0]])  # each task's first goal and its last


@kernel
def advance_games(
    batch: Batch,
    cells: np.ndarray,
    visited: np.ndarray,
    task: np.ndarray,
    side: int,
    limit: int,
    actions: np.ndarray,
) -> None:
    for b in range(len(actions)):
        first, last = ROUTES[task[b, 0], 0], ROUTES[task[b, 0], 1]
        walk(cells[b], side, actions[b, 0, 0])
        wanted = last if visited[b, first] else first
        if underfoot(cells[b]) == wanted:  # a goal out of turn costs nothing and counts for nothing
            visited[b, wanted] = 1
        settle(batch, b, visited[b, last] == 1, limit)
        observe(batch, b, cells[b], visited[b], side)


class TwoGoalsSettings(TaskGridSettings):
    side: int = Field(default=5, ge=2, le=64)
    max_steps: int = Field(default=20, ge=1, le=1_000_000)


class TwoGoals(TaskGrid):
    Settings = TwoGoalsSettings
    things, flags, actions = 2, 2, 4

    def build(self) -> GameSpec:
        return self.build_grid(TASKS)

    def advance(self, actions: np.ndarray) -> None:
        cells, flags, task = self.world.values()
        advance_games(self.batch, cells, flags, task, self.settings.side, self.settings.max_steps, actions)


parallel_env = TwoGoals.parallel_env
