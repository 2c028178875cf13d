"""A batched game of your own. Walkers must gather on one cell of a corridor, and only the first knows which.

Train it with: huddle train env.name=examples/own_batched_game.py:Gather env.n_agents=4
"""

import numpy as np
from gymnasium.spaces import Discrete, MultiBinary
from pydantic import Field

from huddle.experiment.settings import Settings
from huddle.pettingzoo_envs.batched_game import Batch, BatchedGame
from huddle.pettingzoo_envs.compiling import kernel, rule
from huddle.pettingzoo_envs.random_stream import below
from huddle.pettingzoo_envs.spec import GameSpec, Kind

CELLS = 7


@rule
def walk(cells: np.ndarray, goal: int, actions: np.ndarray, rewards: np.ndarray) -> bool:
    """One game's step: each walker goes left (0), stays (1) or goes right (2). True once all are there."""
    gathered = True
    for i in range(len(cells)):
        cells[i] = min(max(cells[i] + actions[i, 0] - 1, 0), CELLS - 1)
        rewards[i] = -abs(cells[i] - goal) / CELLS
        gathered &= cells[i] == goal
    return gathered


@rule
def observe(cells: np.ndarray, goal: int, bits: np.ndarray) -> None:
    """Each walker sees its own cell, and the first also sees the goal."""
    bits[:] = 0
    for i in range(len(cells)):
        bits[i, cells[i]] = 1
    bits[0, CELLS + goal] = 1


@kernel
def start_games(batch: Batch, cells: np.ndarray, goals: np.ndarray, which: np.ndarray) -> None:
    for b in range(len(which)):
        if which[b]:
            goals[b] = below(batch.streams[b], CELLS)
            for i in range(cells.shape[1]):
                cells[b, i] = below(batch.streams[b], CELLS)
            batch.acts[b] = batch.first[b] = True
            observe(cells[b], goals[b], batch.observations[b])


@kernel
def advance_games(
    batch: Batch, cells: np.ndarray, goals: np.ndarray, limit: int, actions: np.ndarray
) -> None:
    for b in range(len(actions)):
        gathered = walk(cells[b], goals[b], actions[b], batch.rewards[b])
        observe(cells[b], goals[b], batch.observations[b])
        batch.done[b] = gathered or batch.steps[b] >= limit
        batch.first[b] = False
        batch.terminated[b] = gathered
        batch.truncated[b] = batch.done[b] and not gathered
        batch.metrics[b, 0] = gathered


class GatherSettings(Settings):
    n_agents: int = Field(default=3, ge=1, le=10_000)
    max_steps: int = Field(default=12, ge=1, le=10_000)


class Gather(BatchedGame):
    Settings = GatherSettings
    metrics = ("success_rate",)

    def build(self) -> GameSpec:
        n = self.settings.n_agents
        self.world = {"cells": np.zeros((self.games, n), np.int64), "goals": np.zeros(self.games, np.int64)}
        return GameSpec(
            agents=tuple(f"walker_{slot}" for slot in range(n)),
            kinds=(Kind("walker", tuple(range(n)), MultiBinary(2 * CELLS), Discrete(3)),),
            size_free=True,
            main_metric="success_rate",
            max_steps=self.settings.max_steps,
        )

    def start(self, which: np.ndarray) -> None:
        start_games(self.batch, self.world["cells"], self.world["goals"], which)

    def advance(self, actions: np.ndarray) -> None:
        advance_games(self.batch, self.world["cells"], self.world["goals"], self.settings.max_steps, actions)
