"""Gather resources and make tools of them, with tasks after Andreas, Klein and Levine (2017).

The things are 3 resources and 4 stations, and the flags say which resources are held. See docs/recursion.md.
"""

import numpy as np
from pydantic import Field

from .batched_game import Batch
from .compiling import kernel, rule
from .spec import GameSpec
from .task_grid import GONE, TaskGrid, TaskGridSettings, observe, settle, underfoot, walk

USE = 4  # the action after the four moves
RESOURCES = ("wood", "iron", "rock")
# The stations in order are the worktable, the factory, the toolshed and the plant.
RECIPES = {
    "axe": ("wood", "iron"),
    "sword": ("rock", "iron"),
    "hammer": ("wood", "rock"),
    "bridge": ("wood", "iron", "rock"),
}
NEEDS = np.array([[resource in inputs for resource in RESOURCES] for inputs in RECIPES.values()], np.uint8)
# Task i is done by using thing i. The optional "visit" tasks follow.
TASKS = (*(f"grab {resource}" for resource in RESOURCES), *(f"make {tool}" for tool in RECIPES))
VISITS = tuple(f"visit {resource}" for resource in RESOURCES)
THINGS = len(TASKS)


@rule
def use(cells: np.ndarray, held: np.ndarray, thing: int) -> bool:
    """Pick up a resource, or use up a station's inputs. False if nothing happens."""
    if thing < len(held):
        held[thing], cells[1 + thing, 0] = 1, GONE
        return True
    needs = NEEDS[thing - len(held)]
    for resource in range(len(held)):
        if needs[resource] > held[resource]:
            return False
    for resource in range(len(held)):
        held[resource] -= needs[resource]
    return True


@kernel
def advance_games(
    batch: Batch,
    cells: np.ndarray,
    held: np.ndarray,
    task: np.ndarray,
    side: int,
    limit: int,
    actions: np.ndarray,
) -> None:
    for b in range(len(actions)):
        action = actions[b, 0, 0]
        walk(cells[b], side, action)
        thing = underfoot(cells[b])
        used = action == USE and thing >= 0 and use(cells[b], held[b], thing)
        visited = thing >= 0 and task[b, 0] == THINGS + thing
        settle(batch, b, visited or (used and task[b, 0] == thing), limit)
        observe(batch, b, cells[b], held[b], side)


class CraftingSettings(TaskGridSettings):
    side: int = Field(default=6, ge=3, le=64)
    max_steps: int = Field(default=40, ge=1, le=1_000_000)
    visits: bool = False  # three more tasks, so that each resource is named with two verbs


class Crafting(TaskGrid):
    Settings = CraftingSettings
    things, flags, actions = THINGS, len(RESOURCES), USE + 1

    def build(self) -> GameSpec:
        return self.build_grid(TASKS + VISITS if self.settings.visits else TASKS)

    def advance(self, actions: np.ndarray) -> None:
        cells, flags, task = self.world.values()
        advance_games(self.batch, cells, flags, task, self.settings.side, self.settings.max_steps, actions)


parallel_env = Crafting.parallel_env
