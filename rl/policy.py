"""A trained policy for PettingZoo's own loop. It starts no Ray and imports no game."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..experiment.errors import InputError
from ..pettingzoo_envs.translate import Translator
from .actor import Actor, acting_call, empty_actions
from .modules import adopt_weights, build_module
from .saved import SavedTeams
from .threads import single_threaded_torch
from .user_code import UserCode


class Policy:
    """Plays one game at a time. Call `reset` before each episode."""

    def __init__(self, saved: SavedTeams, team: str | None, greedy: bool, seed: int | None) -> None:
        self.spec = spec = saved.spec
        teams = [saved.team(team)] if team is not None else list(saved.teams.values())
        self.agents = {agent for team in teams for agent in team.agents}
        self._actors = []
        for each in teams:
            folder = UserCode.read(saved.folder.game_folder()).folder if ":" in each.model.name else None
            module = build_module(each, spec, None, folder)
            adopt_weights(module, saved.weights[each.name], saved.folder.path)
            self._actors.append(Actor(each, spec, acting_call(module), games=1))
        self._translator = Translator(spec)
        self._actions = empty_actions(spec, 1)
        self._random = None if greedy else np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        """Forget the last episode."""
        self._translator.reset()
        self._start = np.ones(1, bool)

    def act(
        self,
        observations: Mapping[Any, Any],
        infos: Mapping[Any, Any] | None = None,
        agents: Collection[Any] | None = None,
    ) -> dict[Any, Any]:
        """An action for each of this policy's agents. Pass `env.agents` if agents leave in mid-episode."""
        view = self._translator.view(observations, infos or {}, agents)
        with single_threaded_torch(), torch.inference_mode():
            for actor in self._actors:
                actor.commit(actor.think(actor.read(view, self._start, self._random)), self._actions)
        self._start = np.zeros(1, bool)
        actions = self._translator.actions(self._actions)
        return {agent: action for agent, action in actions.items() if str(agent) in self.agents}


def load_policy(
    path: str | Path,
    team: str | None = None,
    *,
    agents: Sequence[Any] | None = None,
    greedy: bool = False,
    seed: int | None = None,
) -> Policy:
    """The newest policy of a run: of all its teams, or of one. Actions are sampled unless `greedy`.

    To play a size-free game at another team size, give its `possible_agents` as `agents`.
    """
    saved = SavedTeams.load(path)
    return Policy(saved if agents is None else _resized(saved, tuple(map(str, agents))), team, greedy, seed)


def _resized(saved: SavedTeams, agents: tuple[str, ...]) -> SavedTeams:
    spec = saved.spec
    if agents == spec.agents:
        return saved
    if not (agents and spec.size_free and len(spec.kinds) == len(saved.teams) == 1):
        raise InputError(
            f"The run {saved.folder.path} can only play with its own {len(spec.agents)} agents. Other agents "
            "need a size-free game with one team of like agents."
        )
    kind = replace(spec.kinds[0], slots=tuple(range(len(agents))))
    teams = {name: replace(team, agents=agents) for name, team in saved.teams.items()}
    return replace(saved, spec=replace(spec, agents=agents, kinds=(kind,)), teams=teams)
