"""Scores a run's teams on fresh episodes, at the game's final difficulty, in float32."""

import logging
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..experiment.config import Overrides, flatten, parse_overrides
from ..experiment.errors import InputError
from ..experiment.statistics import mean_interval
from ..pettingzoo_envs.adapter import ParallelTeamEnv
from ..pettingzoo_envs.team_env import Arrays
from . import seeds
from .config import episode_count
from .episodes import join_episodes
from .placement import MAX_THREADS, usable_cores
from .plan import MOST_OBSERVATION_BYTES, observation_bytes
from .playback import Playback

if TYPE_CHECKING:
    from .block import Block

log = logging.getLogger(__name__)

EPISODES = 1000
BLOCK_AGENTS = 4096  # that one thread plays at once
BLOCK_PYTHON_GAMES = 32
MOST_BLOCKS = 8  # the episodes are dealt to these whatever the machine, so its cores do not change the result
NOTICE_SECONDS = 15  # between the lines of a long evaluation


def evaluate(
    path: str | Path,
    overrides: Overrides = None,
    *,
    episodes: int | None = None,
    greedy: bool = False,
    mute: bool = False,
) -> dict[str, Any]:
    """{"episodes": n, "metrics": {name: {"mean", "low", "high"}}}, with 95% intervals.

    `overrides` may change the game, as in env.n_agents=40, or anything else that `Playback` allows.
    """
    playback = Playback.open(path, overrides, scoring=True)
    config = playback.config
    changed = flatten(parse_overrides(overrides))
    asked = config.evaluation.episodes if "evaluation.episodes" in changed else None
    if None not in (episodes, asked) and episodes != asked:
        raise InputError(f"--episodes is {episodes} but evaluation.episodes is {asked}. Give only one.")
    episodes = episode_count(next(count for count in (episodes, asked, EPISODES) if count is not None))

    from .actor import acting_call
    from .block import Block
    from .observation_noise import noisy_acting_call
    from .threads import Threads, single_threaded_torch

    modules, deviation = playback.modules(mute), config.evaluation.observation_noise
    if deviation:
        log.info("Observations have noise: evaluation.observation_noise=%g.", deviation)
    most_games, limit = games_at_once(playback), step_limit(playback)
    blocks = 1 if playback.python_game else min(episodes, MOST_BLOCKS, 2 * -(-episodes // (2 * most_games)))

    def play(number: int) -> Arrays:
        count = len(range(number, episodes, blocks))
        rounds = -(-count // most_games)
        games = playback.games(-(-count // rounds))
        noise = np.random.default_rng([seeds.OBSERVATION_NOISE, config.seed, number])
        calls = {
            name: noisy_acting_call(module, deviation, noise) if deviation else acting_call(module)
            for name, module in modules.items()
        }
        try:
            block = Block(games, playback.teams, calls, [seeds.EVALUATION_GAMES, config.seed, number])
            random = None if greedy else np.random.default_rng([seeds.EVALUATION_NOISE, config.seed, number])
            return play_episodes(block, count, limit, random)
        finally:
            games.close()

    threads = Threads(min(config.resources.cpus or MAX_THREADS, usable_cores()))
    try:
        with single_threaded_torch():
            figures = join_episodes(threads.map(play, range(blocks)))
    finally:
        threads.close()
    if cut := int(figures.pop("cut").sum()):
        log.warning(
            "%d of %d episodes were cut at evaluation.max_steps=%d.",
            cut,
            episodes,
            config.evaluation.max_steps,
        )
    metrics: dict[str, dict[str, Any]] = {}
    for name, values in sorted(figures.items()):
        estimate = mean_interval(values, rate=any(part.endswith("_rate") for part in name.split("/")))
        metrics[name] = estimate | ({"episodes": len(values)} if len(values) < episodes else {})
    return {"episodes": episodes, "metrics": metrics}


def games_at_once(playback: Playback) -> int:
    """The most that one block plays."""
    spec = playback.spec
    fitting = min(BLOCK_AGENTS // len(spec.agents), MOST_OBSERVATION_BYTES // 8 // observation_bytes(spec))
    return max(1, min(fitting, BLOCK_PYTHON_GAMES) if playback.python_game else fitting)


def step_limit(playback: Playback) -> int:
    """Where an episode is cut. An outside game's stated limit may be one that it never reaches."""
    return (not playback.python_game and playback.spec.max_steps) or playback.config.evaluation.max_steps


def play_episodes(block: "Block", count: int, limit: int, random: np.random.Generator | None) -> Arrays:
    """Each game plays a fixed number of episodes. Taking the first to end would favour short ones."""
    games = block.env.games
    left = np.array([len(range(game, count, games)) for game in range(games)])
    python_game = isinstance(block.env, ParallelTeamEnv)
    notice = time.monotonic() + NOTICE_SECONDS
    while left.any():
        if time.monotonic() > notice and threading.current_thread() is threading.main_thread():
            notice += NOTICE_SECONDS
            done, longest = 1 - left.sum() / count, block.episodes.lengths.max()
            log.info("Evaluating: %.0f%% done, now at step %d of at most %d.", 100 * done, longest, limit)
        outcome = block.step(random)
        cut = (block.episodes.lengths >= limit) & ~outcome.done
        ended = outcome.done | cut
        if ended.any():
            metrics = {name: np.where(cut, np.nan, values) for name, values in outcome.metrics.items()}
            block.episodes.finish(ended, metrics | {"cut": cut}, counted=left > 0)
            left -= ended & (left > 0)
            # An outside game that is done costs nothing to step, so it is left so after its last episode.
            block.restart(ended & (left > 0) if python_game else ended)
    return block.episodes.take()
