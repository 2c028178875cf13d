"""`record_function`: records a policy that is a Python function, such as a scripted expert."""

from collections.abc import Callable, Mapping
from contextlib import closing
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import numpy as np

from ...experiment.config import Overrides
from ...experiment.errors import InputError
from ...pettingzoo_envs.adapter import ParallelTeamEnv
from ...pettingzoo_envs.batched_game import BatchedGame
from ...pettingzoo_envs.loading import pack_game
from ...pettingzoo_envs.parallel_view import ParallelView
from ...pettingzoo_envs.spec import Kind
from ...pettingzoo_envs.team_env import Arrays, Outcome, TeamEnv
from ...rl import seeds
from ...rl.config import TrainSource, load_config
from ...rl.user_code import make_games
from .recorder import EPISODES, Tape, new_file
from .recording import Header

ByAgent = Mapping[Any, Any]


def record_function(
    act: Callable[[ByAgent, ByAgent], ByAgent],
    game: TrainSource,
    out: str | Path,
    overrides: Overrides = None,
    *,
    episodes: int = EPISODES,
    on_reset: Callable[[], object] | None = None,
) -> Header:
    """Record `act(observations, infos) -> actions`, all keyed by agent as in PettingZoo.

    `game` and `overrides` are as in `train`. `on_reset` is called before each episode.
    """
    from ...pettingzoo_envs.team_env import empty_actions

    config = load_config(game, overrides)
    with new_file(out) as file, closing(make_games(config, 1)) as env:
        spec, look = env.spec, _watch(env)
        layouts = {kind.name: kind.action_codec.layout() for kind in spec.kinds}

        def play() -> tuple[Outcome, dict[str, Arrays]]:
            view, given = env.view(), act(*look())
            if not isinstance(given, Mapping):
                raise InputError(f"The policy returned a {type(given).__name__}, not a dict of actions.")
            given, actions = {str(agent): action for agent, action in given.items()}, empty_actions(spec, 1)
            for kind in spec.kinds:
                for place in np.flatnonzero(view.acts[0, kind.slots]):
                    row = {part: array[0, place] for part, array in actions[kind.name].items()}
                    legal = view.action_masks[kind.name][0, place] if kind.has_action_masks else None  # pyright: ignore[reportOptionalSubscript]
                    _encode(given, spec.agents[kind.slots[place]], kind, layouts[kind.name], legal, row)
            return env.step(actions), actions

        tape, ended = Tape(env, episodes, config.evaluation.max_steps), np.ones(1, bool)
        env.seed(np.random.SeedSequence([seeds.RECORDING_GAMES, config.seed]).generate_state(1, np.uint64))
        while not tape.is_full:
            if ended.any():
                env.reset(ended)
                if on_reset:
                    on_reset()
            ended = tape.step(play)
        name = pack_game(config.env.name, arguments=config.env.arguments)[0]  # no path of this machine
        recording = tape.recording(
            config.model_copy(update={"env": config.env.model_copy(update={"name": name})})
        )
        recording.write(file)
    return recording.header


def _encode(
    given: ByAgent,
    agent: str,
    kind: Kind,
    layout: list[dict[str, Any]],
    legal: np.ndarray | None,
    row: Arrays,
) -> None:
    """Write an agent's action into `row`, as a model would have put it out."""
    try:
        for leaf in layout:
            values = np.asarray(reduce(getitem, leaf["path"], given[agent]), np.float64).ravel()
            if leaf["source"] == "discrete":
                values = values - leaf["starts"]
                fits = (values % 1 == 0) & (values >= 0) & (values < leaf["options"])
            else:
                values = (values - leaf["centre"]) / np.where(leaf["radius"], leaf["radius"], 1)
                fits = np.isfinite(values)
            if not fits.all():
                raise ValueError
            row[leaf["source"]][slice(*leaf["columns"])] = values
    except (LookupError, TypeError, ValueError):
        got = f"gave {given[agent]!r}" if agent in given else "gave none"
        raise InputError(f"{agent} needs an action in {kind.action_space}, but the policy {got}.") from None
    if legal is not None and not legal[row["discrete"] + np.cumsum((0, *kind.discrete_actions[:-1]))].all():
        raise InputError(f"The policy gave {agent} the action {given[agent]!r}, which its mask forbids.")


def _watch(env: TeamEnv) -> Callable[[], tuple[ByAgent, ByAgent]]:
    """A function that gives the game's present observations and infos."""
    if isinstance(env, BatchedGame):
        return ParallelView(env).observe
    assert isinstance(env, ParallelTeamEnv)
    game = env.envs[0] = _Watched(env.envs[0])
    return lambda: (
        {agent: game.shown[0][agent] for agent in game.agents if agent in game.shown[0]},
        game.shown[-1],
    )


class _Watched:
    """A PettingZoo game that remembers what it returned last."""

    def __init__(self, game: Any) -> None:
        self._game = game

    def __getattr__(self, name: str) -> Any:
        return getattr(self._game, name)

    def reset(self, **options: Any) -> Any:
        self.shown = self._game.reset(**options)
        return self.shown

    def step(self, actions: ByAgent) -> Any:
        self.shown = self._game.step(actions)
        return self.shown
