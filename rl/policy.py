"""A trained policy for PettingZoo's own loop. It starts no Ray and imports no game."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ..experiment.errors import InputError
from ..pettingzoo_envs.spaces import space_to_json
from ..pettingzoo_envs.spec import Kind
from ..pettingzoo_envs.team_env import empty_actions
from ..pettingzoo_envs.translate import Translator
from .actor import Actor, acting_call
from .config import load_config
from .modules import adopt_weights, build_module
from .saved import SavedTeams
from .teams import split_agents
from .threads import single_threaded_torch
from .user_code import UserCode

if TYPE_CHECKING:
    from pettingzoo import ParallelEnv


class Policy:
    """Plays one game at a time. Call `reset` before each episode."""

    def __init__(self, saved: SavedTeams, team: str | None, greedy: bool, seed: int | None) -> None:
        self.spec = spec = saved.spec
        teams = [saved.team(team)] if team is not None else list(saved.teams.values())
        self.agents = {agent for team in teams for agent in team.agents}
        self._known = set(spec.agents)
        self._actors = []
        for each in teams:
            folder = UserCode.read(saved.folder.game_folder()).folder if ":" in each.model.name else None
            module = build_module(each, spec, None, folder)
            adopt_weights(module, saved.weights[each.name], saved.folder.path)
            self._actors.append(Actor(each, spec, acting_call(module), games=1))
        self._placed = {
            agent
            for actor in self._actors
            if actor.team.model.egocentric or actor.most_neighbours
            for agent in actor.team.agents
        }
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
        if not isinstance(observations, Mapping):
            raise InputError(
                f"act() takes a dictionary of observations, not a {type(observations).__name__}. Write "
                "observations, infos = env.reset(), and then policy.act(observations, infos)."
            )
        if strangers := set(map(str, observations if agents is None else agents)) - self._known:
            raise InputError(
                f"The policy does not know the agent {min(strangers)!r}. To play a size-free game at another "
                "team size, load it with load_policy(RUN, agents=env)."
            )
        if self._placed and (self._start[0] or not infos):
            self._check_positions(observations, infos or {})
        view = self._translator.view(observations, infos or {}, agents)
        with single_threaded_torch(), torch.inference_mode():
            for actor in self._actors:
                actor.commit(actor.think(actor.read(view, self._start, self._random)), self._actions)
        self._start = np.zeros(1, bool)
        actions = self._translator.actions(self._actions)
        return {agent: action for agent, action in actions.items() if str(agent) in self.agents}

    def _check_positions(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        own = [agent for agent in observations if str(agent) in self._placed]
        if own and all((infos.get(agent) or {}).get("position") is None for agent in own):
            raise InputError(
                'This policy reads infos[agent]["position"], and got none. '
                "Write policy.act(observations, infos)."
            )


def load_policy(
    path: str | Path,
    team: str | None = None,
    *,
    agents: "Iterable[Any] | ParallelEnv | None" = None,
    greedy: bool = False,
    seed: int | None = None,
) -> Policy:
    """The newest policy of a run: of all its teams, or of one. Actions are sampled unless `greedy`.

    To play a size-free game at another team size, give that game as `agents`. If all its agents are alike,
    its `possible_agents` will do.
    """
    saved = SavedTeams.load(path)
    return Policy(saved if agents is None else _resized(saved, agents), team, greedy, seed)


def _resized(saved: SavedTeams, given: Any) -> SavedTeams:
    spec, env = saved.spec, given if hasattr(given, "possible_agents") else None
    agents = list(given if env is None else env.possible_agents)
    names = tuple(map(str, agents))
    if names == spec.agents:
        return saved
    if not (names and spec.size_free):
        raise InputError(
            f"The run {saved.folder.path} can only play with its own {len(spec.agents)} agents. Other agents "
            "need a size-free game."
        )
    if env is None and len(spec.kinds) > 1:
        raise InputError("This game's agents differ in their spaces, so pass the game itself: agents=env.")
    slots: dict[str, list[int]] = {kind.name: [] for kind in spec.kinds}
    for slot, agent in enumerate(agents):
        slots[next(iter(slots)) if env is None else _kind_of(agent, env, spec.kinds).name].append(slot)
    kinds = tuple(replace(kind, slots=tuple(slots[kind.name])) for kind in spec.kinds if slots[kind.name])
    spec = replace(spec, agents=names, kinds=kinds)
    members = dict.fromkeys(saved.teams, names)
    if len(members) > 1:
        members = split_agents(load_config(saved.config), spec)
    teams = {name: replace(team, agents=members[name]) for name, team in saved.teams.items()}
    return replace(saved, spec=spec, teams=teams)


def _kind_of(agent: Any, env: Any, kinds: tuple[Kind, ...]) -> Kind:
    spaces = space_to_json(env.observation_space(agent)), space_to_json(env.action_space(agent))
    for kind in kinds:
        if spaces == (space_to_json(kind.observation_space), space_to_json(kind.action_space)):
            return kind
    raise InputError(f"The agent {agent!r} has spaces that no agent had in training.")
