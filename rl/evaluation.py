"""Scores a run's teams on fresh episodes, at the game's final difficulty, in float32."""

import logging
import reprlib
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..experiment.config import Overrides, flatten, parse_overrides
from ..experiment.errors import InputError
from ..experiment.statistics import mean_interval
from ..pettingzoo_envs.adapter import ParallelTeamEnv
from ..pettingzoo_envs.team_env import Arrays
from . import seeds
from .config import MAX_EPISODES, TrainConfig, load_config
from .episodes import join_episodes
from .placement import MAX_THREADS, usable_cores
from .plan import MOST_OBSERVATION_BYTES, observation_bytes
from .saved import SavedTeams
from .teams import split_agents
from .user_code import UserCode, make_games, warn_if_game_changed

if TYPE_CHECKING:
    from .block import Block

log = logging.getLogger(__name__)

EPISODES = 1000
BLOCK_AGENTS = 4096  # that one thread plays at once
BLOCK_PYTHON_GAMES = 32
MOST_BLOCKS = 8  # the episodes are dealt to these whatever the machine, so its cores do not change the result
NOTICE_SECONDS = 15  # between the lines of a long evaluation
MAY_CHANGE = ("env.", "seed", "evaluation.", "resources.cpus", "teams.")


def evaluate(
    path: str | Path,
    overrides: Overrides = None,
    *,
    episodes: int | None = None,
    greedy: bool = False,
    mute: bool = False,
) -> dict[str, Any]:
    """{"episodes": n, "metrics": {name: {"mean", "low", "high"}}}, with 95% intervals.

    `overrides` may change the game, as in env.n_agents=40, or anything else in MAY_CHANGE.
    """
    saved = SavedTeams.load(path)
    config = load_config(saved.config, overrides)
    changed = flatten(parse_overrides(overrides))
    asked = config.evaluation.episodes if "evaluation.episodes" in changed else None
    if None not in (episodes, asked) and episodes != asked:
        raise InputError(f"--episodes is {episodes} but evaluation.episodes is {asked}. Give only one.")
    episodes = next(count for count in (episodes, asked, EPISODES) if count is not None)
    if not 1 <= episodes <= MAX_EPISODES or episodes % 1:
        raise InputError(f"The number of episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}.")
    episodes = int(episodes)
    for key in changed:
        if not key.startswith(MAY_CHANGE) or (key.startswith("teams.") and not key.endswith(".agents")):
            raise InputError(
                f"{key} has no effect on an evaluation. Change env.*, seed or evaluation.max_steps."
            )
    code = UserCode.read(saved.folder.game_folder())
    game_folder = None if "env.name" in changed else code.folder
    if "env.name" not in changed:
        warn_if_game_changed(saved.folder, config)
    env = make_games(config, 1, game_folder)
    env.close()
    spec, python_game = env.spec, isinstance(env, ParallelTeamEnv)
    if spec.tasks != saved.spec.tasks:
        raise InputError(
            f"The policy of {path} knows the tasks {reprlib.repr(saved.spec.tasks)}, but this game lists "
            f"{reprlib.repr(spec.tasks)}. The lists must be the same; the game may set just some of them."
        )
    teams = tuple(
        replace(saved.team(name), agents=agents) for name, agents in split_agents(config, spec).items()
    )

    from .actor import acting_call
    from .block import Block
    from .modules import adopt_weights, build_module
    from .threads import Threads, single_threaded_torch

    calls = {}
    for team in teams:
        module = build_module(team, spec, None, code.folder)
        adopt_weights(module, saved.weights[team.name], str(path))
        if mute:
            module.mute()
        calls[team.name] = acting_call(module)

    fitting = min(BLOCK_AGENTS // len(spec.agents), MOST_OBSERVATION_BYTES // 8 // observation_bytes(spec))
    most_games = max(1, min(fitting, BLOCK_PYTHON_GAMES) if python_game else fitting)
    blocks = 1 if python_game else min(episodes, MOST_BLOCKS, 2 * -(-episodes // (2 * most_games)))

    def play(number: int) -> Arrays:
        count = len(range(number, episodes, blocks))
        rounds = -(-count // most_games)
        games = make_games(config, -(-count // rounds), game_folder)
        try:
            block = Block(games, teams, calls, [seeds.EVALUATION_GAMES, config.seed, number])
            random = None if greedy else np.random.default_rng([seeds.EVALUATION_NOISE, config.seed, number])
            return _play_episodes(block, count, config, random)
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


def _play_episodes(
    block: "Block", count: int, config: TrainConfig, random: np.random.Generator | None
) -> Arrays:
    """Each game plays a fixed number of episodes. Taking the first to end would favour short ones."""
    games = block.env.games
    left = np.array([len(range(game, count, games)) for game in range(games)])
    python_game = isinstance(block.env, ParallelTeamEnv)  # its stated limit may be one that it never reaches
    limit = (not python_game and block.env.spec.max_steps) or config.evaluation.max_steps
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
