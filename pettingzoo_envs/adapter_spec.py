"""Reads a `GameSpec` off a PettingZoo parallel game."""

import logging
import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from ..experiment.errors import InputError
from .spec import GameSpec, Kind
from .tasks import declared_tasks

log = logging.getLogger(__name__)

MAX_AGENTS = 100_000
MAX_STATE_SIZE = 2**14  # a larger state is a picture; the critic then pools the observations


def describe(env: Any, infos: Mapping[Any, Any], with_state: bool) -> GameSpec:
    """The spec of a game that has just been reset and gave these `infos`."""
    agents = list(getattr(env, "possible_agents", None) or env.agents)
    names = tuple(map(str, agents))
    if not 0 < len(names) <= MAX_AGENTS:
        raise InputError(f"The game has {len(names):,} possible_agents; it needs 1 to {MAX_AGENTS:,}.")
    if len(set(names)) < len(names):
        raise InputError("The game's possible_agents holds a name twice. Give each agent its own.")
    game = getattr(env, "unwrapped", env)
    limit = getattr(game, "max_cycles", None)  # PettingZoo's usual name
    positions = [(infos.get(agent) or {}).get("position") for agent in env.agents]
    tasks, held_out_tasks = declared_tasks(game)
    return GameSpec(
        agents=names,
        kinds=_kinds(env, agents),
        state_size=_state_size(env) if with_state else 0,
        has_positions=all(map(_is_point, positions)),
        has_bystanders=True,
        size_free=bool(getattr(game, "size_free", False)),
        main_metric=str(getattr(game, "main_metric", "return_per_agent")),
        max_steps=limit if isinstance(limit, int) and limit > 0 else None,
        tasks=tasks,
        held_out_tasks=held_out_tasks,
    )


def read_state(env: Any) -> np.ndarray:
    """The game's global state as float32 [S]."""
    state, space = env.state(), getattr(env, "state_space", None)
    if isinstance(space, Space) and not isinstance(space, spaces.Box):
        state = spaces.flatten(space, state)
    return np.asarray(state, np.float32).ravel()


def _state_size(env: Any) -> int:
    # Some games that declare no state space inherit a `state` that cannot be called, or lack it altogether.
    missing = (
        (NotImplementedError,)
        if hasattr(env, "state_space")
        else (NotImplementedError, AttributeError, TypeError)
    )
    try:
        state = read_state(env)
    except missing as error:
        if hasattr(env, "state") and not isinstance(error, NotImplementedError):
            log.warning("The critic cannot read the game's state(), which gave %r.", error)
        return 0
    returns_nothing = state.size == 1 and env.state() is None
    return 0 if returns_nothing or state.size > MAX_STATE_SIZE else state.size


def _is_point(value: Any) -> bool:
    is_pair = isinstance(value, list | tuple | np.ndarray) and np.asarray(value, object).shape == (2,)
    return is_pair and all(isinstance(number, int | float | np.number) for number in value)


def _kinds(env: Any, agents: list[Any]) -> tuple[Kind, ...]:
    groups: list[tuple[tuple[Space, Space], list[int]]] = []
    for slot, agent in enumerate(agents):
        pair = _space(env, "observation_space", agent), _space(env, "action_space", agent)
        slots = next((slots for known, slots in groups if known == pair), None)
        if slots is None:
            groups.append((pair, [slot]))
        else:
            slots.append(slot)

    kinds: dict[str, Kind] = {}
    for pair, slots in groups:
        name = _kind_name([str(agents[slot]) for slot in slots])
        while name in kinds:
            name += f"_{len(kinds)}"
        kind = Kind(name, tuple(slots), *pair)
        try:
            _ = kind.observation_parts
            # A game may give its first mask at any step, so every discrete action is ready for one.
            kinds[name] = Kind(name, kind.slots, *pair, has_action_masks=bool(kind.discrete_actions))
        except InputError as error:
            raise InputError(f"Agent {agents[slots[0]]!r}: {error}") from None
    return tuple(kinds.values())


def _space(env: Any, method: str, agent: Any) -> Space:
    function = getattr(env, method, None)
    if not callable(function):
        raise InputError(f"The game needs a method {method}(agent) that returns a gymnasium space.")
    return function(agent)  # pyright: ignore[reportReturnType]


def _kind_name(agents: list[str]) -> str:
    """What the agents' names share, such as "adversary", in a form that is safe as a key or file name."""
    columns = takewhile(lambda letters: len(set(letters)) == 1, zip(*agents, strict=False))
    prefix = "".join(letters[0] for letters in columns)
    shared = re.sub(r"[^A-Za-z0-9]+", "_", prefix).rstrip("0123456789").strip("_")
    return shared[:40] or "agent"
