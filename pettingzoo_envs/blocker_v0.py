"""A one-step game that only shared randomness wins: all must pick the same action, yet not predictably.

An episode is a match of many plays against one opponent. Each play is a life of its own. See docs/games.md.
"""

import numpy as np
from gymnasium.spaces import Discrete, MultiBinary
from pydantic import Field

from ..experiment.settings import Settings
from .batched_game import Batch, BatchedGame
from .compiling import kernel, rule
from .spec import GameSpec, Kind

TOTAL, RECENT = 0, 1  # a game's `agreements` is [2, actions]: how often the team agreed on each
FADING = 0.98  # of `RECENT` in each play, so the opponent remembers about 50


@rule
def largest(values: np.ndarray) -> int:
    """The index of the first largest value."""
    best = 0
    for index in range(len(values)):
        if values[index] > values[best]:
            best = index
    return best


@kernel
def advance_games(batch: Batch, agreements: np.ndarray, plays: int, actions: np.ndarray) -> None:
    for b in range(len(actions)):
        total, recent, choice = agreements[b, TOTAL], agreements[b, RECENT], actions[b, 0, 0]
        agreed = 0 <= choice < len(total)
        for i in range(actions.shape[1]):
            agreed &= actions[b, i, 0] == choice
        paid = agreed and choice != largest(recent)
        for action in range(len(recent)):
            recent[action] *= FADING
        if agreed:
            total[choice] += 1
            recent[choice] += 1
        batch.done[b] = done = batch.steps[b] >= plays
        for i in range(actions.shape[1]):
            batch.rewards[b, i], batch.terminated[b, i], batch.first[b, i] = paid, True, not done
        if done:
            count = 0.0
            for action in range(len(total)):
                count += total[action]
            batch.metrics[b, 0], batch.metrics[b, 1] = (count - total[largest(total)]) / plays, count / plays


class BlockerSettings(Settings):
    n_agents: int = Field(default=4, ge=1, le=100_000)
    n_actions: int = Field(default=4, ge=2, le=1_000)
    plays: int = Field(default=1_000, ge=1, le=10_000_000)  # in one episode


class Blocker(BatchedGame):
    Settings = BlockerSettings
    metrics = ("score", "agreement")

    def build(self) -> GameSpec:
        n, actions = self.settings.n_agents, self.settings.n_actions
        self.world = {"agreements": np.zeros((self.games, 2, actions))}
        return GameSpec(
            agents=tuple(f"player_{slot}" for slot in range(n)),
            kinds=(Kind("player", tuple(range(n)), MultiBinary(1), Discrete(actions)),),
            size_free=True,
            main_metric="score",
            max_steps=self.settings.plays,
        )

    def start(self, which: np.ndarray) -> None:
        self.world["agreements"][which] = 0
        # The observation is constant. Anything that varied would be shared randomness for free.
        for array in (self.batch.observations, self.batch.acts, self.batch.first):
            array[which] = 1

    def advance(self, actions: np.ndarray) -> None:
        advance_games(self.batch, self.world["agreements"], self.settings.plays, actions)


parallel_env = Blocker.parallel_env
