"""The lever game: agents drawn from a large pool must each pull a different lever, in one step.

An agent sees only its own id, so without messages no team does better than chance. See docs/levers.md.
"""

import numpy as np
from gymnasium.spaces import Discrete, MultiBinary
from pydantic import Field

from ..experiment.settings import Settings
from .batched_game import Batch, BatchedGame
from .compiling import kernel
from .random_stream import below
from .spec import GameSpec, Kind
from .team_env import Arrays, Outcome, View


@kernel
def start_games(batch: Batch, ids: np.ndarray, ranks: np.ndarray, which: np.ndarray) -> None:
    """`ids`: int64 [B, N], drawn with replacement. `ranks`: int64 [B, N, 1], equal ids in slot order."""
    _, n, pool = batch.observations.shape
    for b in range(len(which)):
        if not which[b]:
            continue
        for i in range(n):
            batch.observations[b, i, ids[b, i]] = 0
            ids[b, i] = below(batch.streams[b], pool)
            batch.observations[b, i, ids[b, i]] = 1
            batch.acts[b, i] = batch.first[b, i] = True
        for i in range(n):
            rank = 0
            for j in range(n):
                rank += ids[b, j] * n + j < ids[b, i] * n + i
            ranks[b, i, 0] = rank


@kernel
def advance_games(batch: Batch, shaping: np.ndarray, pulls: np.ndarray, actions: np.ndarray) -> None:
    """`pulls`: scratch, int64 [N], of how many agents pull each lever."""
    n = len(pulls)
    for b in range(len(actions)):
        for lever in range(n):
            pulls[lever] = 0
        distinct = 0
        for i in range(n):
            lever = actions[b, i, 0] % n  # bounds are not checked
            distinct += pulls[lever] == 0
            pulls[lever] += 1
        score = (distinct - 1) / (n - 1)
        for i in range(n):
            batch.rewards[b, i], batch.terminated[b, i], batch.first[b, i] = score, True, False
            # The difference reward: what the score would lose without this agent.
            shaping[b, i] = (pulls[actions[b, i, 0] % n] == 1) / (n - 1)
        batch.done[b] = True
        batch.metrics[b, 0], batch.metrics[b, 1], batch.metrics[b, 2] = score, distinct / n, distinct == n


class LeverSettings(Settings):
    n_agents: int = Field(default=5, ge=2, le=1_000)  # and as many levers
    pool: int = Field(default=500, ge=1, le=100_000)  # of ids


class Levers(BatchedGame):
    Settings = LeverSettings
    metrics = ("score", "levers_pulled", "success_rate")

    def build(self) -> GameSpec:
        n = self.settings.n_agents
        self.world = {
            "ids": np.zeros((self.games, n), np.int64),
            "ranks": np.zeros((self.games, n, 1), np.int64),
        }
        self._shaping = np.zeros((self.games, n), np.float32)
        self._pulls = np.zeros(n, np.int64)
        return GameSpec(
            agents=tuple(f"player_{slot}" for slot in range(n)),
            kinds=(Kind("player", tuple(range(n)), MultiBinary(self.settings.pool), Discrete(n)),),
            main_metric="score",
            max_steps=1,
        )

    def start(self, which: np.ndarray) -> None:
        start_games(self.batch, self.world["ids"], self.world["ranks"], which)

    def advance(self, actions: np.ndarray) -> None:
        advance_games(self.batch, self._shaping, self._pulls, actions)

    def view(self) -> View:
        return super().view()._replace(labels=self.world["ranks"])

    def step(self, actions: dict[str, Arrays]) -> Outcome:
        return super().step(actions)._replace(shaping=self._shaping)


parallel_env = Levers.parallel_env
