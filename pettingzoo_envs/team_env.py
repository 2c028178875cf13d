"""`TeamEnv`: B copies of a game as arrays. Built-in and outside games all reach training through it.

Axes: B games, N agent slots, n slots of one kind.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from .spec import GameSpec

Arrays = dict[str, np.ndarray]
Actions = dict[str, Arrays]  # as `TeamEnv.step` takes them


class View(NamedTuple):
    """What the agents face before they act. The game may overwrite these arrays at its next call."""

    observations: dict[str, Arrays]  # kind -> part -> [B, n, ...], as `Kind.observation_parts` lists
    acts: np.ndarray  # bool [B, N]: its action counts; implies `talks`
    talks: np.ndarray  # bool [B, N]: it sends and hears; implies `alive`
    alive: np.ndarray  # bool [B, N]: its life goes on, so it can still be paid
    first: np.ndarray  # bool [B, N]: a new life begins, with empty memory
    action_masks: Arrays | None = None  # kind -> bool [B, n, sum(Kind.discrete_actions)], True if legal
    positions: np.ndarray | None = None  # float32 [B, N, 2]
    task: np.ndarray | None = None  # int64 [B, N]: an index into `GameSpec.tasks`, if there are any
    state: np.ndarray | None = None  # float32 [B, GameSpec.state_size]
    labels: np.ndarray | None = None  # int64 [B, N, K]: the right discrete actions, where the game knows them


class Outcome(NamedTuple):
    """What one step gave to the lives that were `alive` before it; zero and False for other slots.

    A life ends with exactly one of `terminated` and `truncated`, at the latest when its game is `done`.
    """

    rewards: np.ndarray  # float32 [B, N]
    terminated: np.ndarray  # bool [B, N]: nothing follows for this life
    truncated: np.ndarray  # bool [B, N]: cut short; `view()` holds its last observation
    done: np.ndarray  # bool [B]: the episode is over, and the game needs `reset`
    metrics: Arrays  # name -> [B], the game's own figures; valid where `done`
    shaping: np.ndarray | None = None  # float32 [B, N]: a training aid, paid only by `algo.shaping`


class TeamEnv(ABC):
    """B games stepped together. Nothing resets by itself, so an episode's last view can still be read."""

    spec: GameSpec
    games: int

    @abstractmethod
    def seed(self, seeds: np.ndarray) -> None:
        """Give each game its own random stream, from its next reset on. `seeds`: uint64 [B]."""

    @abstractmethod
    def reset(self, which: np.ndarray) -> None:
        """Start a new episode in the games where `which` (bool [B]) is set."""

    @abstractmethod
    def view(self) -> View:
        """The present observations and masks."""

    @abstractmethod
    def step(self, actions: dict[str, Arrays]) -> Outcome:
        """Advance every game. Slots that do not act may hold any action.

        `actions[kind]` holds, where the kind has them, "discrete" (int64 [B, n, K], each from 0) and
        "continuous" (float32 [B, n, C]; -1 and 1 stand for the bounds, and values beyond are clipped).
        """

    def set_progress(self, progress: float) -> None:  # noqa: B027
        """Move the curriculum to this share of training. A new game is at 1, its final difficulty."""

    def get_state(self) -> Arrays | None:
        """A copy of all that the games would need to go on exactly, or None if they cannot be saved."""
        return None

    def set_state(self, state: Arrays) -> None:
        """Go on from what `get_state` returned."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Free what the games hold."""


def empty_actions(spec: GameSpec, games: int) -> Actions:
    actions: Actions = {kind.name: {} for kind in spec.kinds}
    for kind in spec.kinds:
        shape = (games, len(kind.slots))
        if kind.discrete_actions:
            actions[kind.name]["discrete"] = np.zeros((*shape, len(kind.discrete_actions)), np.int64)
        if kind.continuous_actions:
            actions[kind.name]["continuous"] = np.zeros((*shape, kind.continuous_actions), np.float32)
    return actions
