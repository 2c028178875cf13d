"""Plays a run's teams on fresh episodes, and keeps what each agent saw, thought, said and did.

Axes: S recorded steps, one episode after another; E episodes; N slots of one team.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from ...experiment.errors import InputError
from ...models.team import Columns
from ...models.team_module import TeamModule
from ...pettingzoo_envs.spec import GameSpec
from ...pettingzoo_envs.team_env import Arrays, Outcome, TeamEnv
from ...rl import seeds
from ...rl.actor import acting_call
from ...rl.block import Block
from ...rl.episodes import join_episodes
from ...rl.evaluation import games_at_once, play_episodes, step_limit
from ...rl.fast_call import FastCall
from ...rl.playback import Playback
from ...rl.rollout import Recorder
from ...rl.teams import Team

FEWEST_EPISODES, MOST_DEFAULT_EPISODES = 40, 2000
LONGEST_EPISODE, SHORTEST_CUT = 1000, 10  # steps
USUAL_AGENT_STEPS = 120_000
USUAL_PYTHON_STEPS = 5_000  # env steps of an outside game, which is far slower
USUAL_BYTES, MOST_BYTES = 300e6, 2e9  # of a recording
TRIAL_EPISODES = 4
MOST_INPUTS = 512  # of each flat part of an observation
KEPT = (
    *("acts", "talks", "first", "task", "probe/hidden", "probe/message"),
    *("team/probe/latent", "team/noise/latent", "team/memory/latent"),
    *("memory/stack", "memory/goal", "memory/goal_left"),
)


class Size(NamedTuple):
    episodes: int
    limit: int  # of an episode's steps


@dataclass(frozen=True)
class Recording:
    """One team's steps. Columns are named as in `TeamModule.inspect`, with "reward" and maybe "position"."""

    team: Team
    spec: GameSpec
    columns: Arrays  # [S, N, ...], or [S, ...] under "team/"
    episode: np.ndarray  # int [S], rising from 0
    metrics: Arrays  # name -> [E], the game's own figures; NaN where an episode gave none

    @property
    def episodes(self) -> int:
        return int(self.episode[-1]) + 1

    @cached_property
    def agents(self) -> list[str]:
        return [str(self.spec.agents[slot]) for slot in self.team.slots(self.spec)]

    @cached_property
    def starts(self) -> np.ndarray:
        """[E]: each episode's first step."""
        return np.searchsorted(self.episode, np.arange(self.episodes))

    def over_episodes(self, values: np.ndarray) -> np.ndarray:
        """Sums. [S, ...] -> [E, ...]."""
        return np.add.reduceat(values, self.starts, dtype=float)


def choose_size(playback: Playback, modules: Mapping[str, TeamModule], episodes: int | None) -> Size:
    """A few trial episodes tell how long they are, and how much memory they take."""
    agents = len(playback.spec.agents)
    first_step = record(playback, modules, Size(1, 1))
    step_bytes = sum(column.nbytes for team in first_step for column in team.columns.values())
    affordable = int(3 * USUAL_BYTES / FEWEST_EPISODES / step_bytes)
    limit = min(step_limit(playback), LONGEST_EPISODE)
    if affordable < min(limit, SHORTEST_CUT):
        most = int(agents * affordable / SHORTEST_CUT) or int(3 * USUAL_BYTES * agents / step_bytes) // 400
        raise InputError(
            f"{agents:,} agents are too many to record; with this model the limit is about {most:,}. "
            "Analyze the same policy in a smaller game, as in env.n_agents=100."
        )
    limit = min(limit, affordable)
    length = score(playback, modules, Size(TRIAL_EPISODES, limit))["episode_length"].mean()
    if episodes is None:
        steps = min(USUAL_AGENT_STEPS / agents, USUAL_BYTES / step_bytes)
        steps = min(steps, USUAL_PYTHON_STEPS) if playback.python_game else steps
        return Size(int(np.clip(round(steps / length, -1), FEWEST_EPISODES, MOST_DEFAULT_EPISODES)), limit)
    if episodes > (most := int(MOST_BYTES / step_bytes / length)):
        raise InputError(
            f"{episodes:,} episodes would take over {MOST_BYTES / 1e9:.0f} GB. Ask for at most {most:,}."
        )
    return Size(episodes, limit)


def score(playback: Playback, modules: Mapping[str, TeamModule], size: Size) -> Arrays:
    """Name -> a figure for each episode, as an evaluation has them, and "cut"."""
    calls = {name: acting_call(module) for name, module in modules.items()}
    with _games(playback, size) as (games, seed, random):
        block = Block(games, playback.teams, calls, seed)
        return join_episodes([play_episodes(block, *size, random)])


def record(playback: Playback, modules: Mapping[str, TeamModule], size: Size) -> list[Recording]:
    with _games(playback, size) as (games, seed, random):
        block = _WatchedBlock(games, playback.teams, modules, seed, size.episodes)
        play_episodes(block, *size, random)
    return block.recordings()


@contextmanager
def _games(playback: Playback, size: Size) -> Iterator[tuple[TeamEnv, list[int], np.random.Generator]]:
    rounds = -(-size.episodes // games_at_once(playback))
    games, seed = playback.games(-(-size.episodes // rounds)), playback.config.seed
    try:
        yield (
            games,
            [seeds.EVALUATION_GAMES, seed, 0],
            np.random.default_rng([seeds.EVALUATION_NOISE, seed, 0]),
        )
    finally:
        games.close()


class _WatchedBlock(Block):
    """Game b plays the episodes b, b + B, and so on, as `play_episodes` deals them."""

    def __init__(
        self,
        env: TeamEnv,
        teams: tuple[Team, ...],
        modules: Mapping[str, TeamModule],
        seed: list[int],
        count: int,
    ) -> None:
        calls = {name: FastCall(module, self._inspect) for name, module in modules.items()}
        super().__init__(env, teams, calls, seed)
        self._count, self._playing = count, np.arange(env.games)
        self._numbers: list[np.ndarray] = []
        self._steps: dict[TeamModule, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
        self._metrics: Arrays = defaultdict(lambda: np.full(count, np.nan))

    def step(
        self, random: np.random.Generator | None, recorders: list[Recorder] | None = None, t: int = 0
    ) -> Outcome:
        counted = self._playing < self._count
        self._numbers.append(self._playing[counted])
        if (positions := self.env.view().positions) is not None:
            self._keep("position", positions[counted])
        outcome = super().step(random, recorders, t)
        self._keep("reward", outcome.rewards[counted])
        ended = outcome.done & counted
        for name, values in outcome.metrics.items():
            self._metrics[name][self._playing[ended]] = values[ended]
        return outcome

    def restart(self, which: np.ndarray) -> None:
        super().restart(which)
        # An outside game is not restarted after its last episode, but has no steps left either.
        self._playing[self.episodes.lengths == 0] += self.env.games

    def recordings(self) -> list[Recording]:
        numbers = np.concatenate(self._numbers)
        order = np.argsort(numbers, kind="stable")
        recordings = []
        for actor in self.actors:
            steps = self._steps[actor.call.module]
            columns = {name: np.concatenate(steps.pop(name))[order] for name in list(steps)}
            recordings.append(
                Recording(actor.team, self.env.spec, columns, numbers[order], dict(self._metrics))
            )
        return recordings

    def _keep(self, name: str, values: np.ndarray) -> None:
        for actor in self.actors:
            self._steps[actor.call.module][name].append(values[:, actor.slots])

    def _inspect(self, module: TeamModule, columns: Columns) -> Columns:
        with torch.no_grad():
            outputs = module.inspect(columns)
        counted = self._playing < self._count
        for name, column in (columns | outputs).items():
            if name.startswith("observation/") and column.ndim == 4:  # not pictures
                self._steps[module][name].append(column.numpy()[counted, 0, :, :MOST_INPUTS])
            elif name in KEPT or name.startswith("choice/"):
                self._steps[module][name].append(column.numpy()[counted, 0])
        return outputs
