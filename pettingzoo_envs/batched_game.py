"""`BatchedGame`: the base of games whose rules are compiled functions over arrays.

Axes: B games, N agent slots, M metrics.
"""

from abc import abstractmethod
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ..experiment.errors import InputError
from ..experiment.settings import Settings, validate
from .drawing import has_painter, make_painter
from .random_stream import scramble
from .spec import GameSpec
from .team_env import Arrays, Outcome, TeamEnv, View

if TYPE_CHECKING:
    from .drawing.painter import Painter
    from .parallel_view import ParallelView


class Batch(NamedTuple):
    """The arrays that every game has. `View` and `Outcome` say what most of them mean."""

    streams: np.ndarray  # uint64 [B, 1]: each game's random state
    progress: np.ndarray  # float64 [1]: the share of training done, for a curriculum
    steps: np.ndarray  # int64 [B]: steps of this episode, counting the one being made
    # Written by `start` and `advance`:
    observations: np.ndarray  # [B, N, ...]
    acts: np.ndarray  # bool [B, N]
    first: np.ndarray  # bool [B, N]
    positions: np.ndarray  # float32 [B, N, 2]
    # Written by `advance` alone:
    rewards: np.ndarray  # float32 [B, N]
    terminated: np.ndarray  # bool [B, N]
    truncated: np.ndarray  # bool [B, N]
    done: np.ndarray  # bool [B]
    metrics: np.ndarray  # float64 [B, M], in the order of `BatchedGame.metrics`


class BatchedGame(TeamEnv):
    """B copies of a game with one kind of agent. A subclass gives `Settings`, `build`, `start` and `advance`.

    Views and outcomes are the game's own arrays: `reset` overwrites the view, and `step` overwrites both.
    Every living agent acts and talks. A game that needs more (other masks, tasks, a global state) keeps
    those arrays in `world` and overrides `view`.
    """

    Settings: ClassVar[Any] = Settings  # a subclass of experiment.settings.Settings
    metrics: tuple[str, ...] = ()  # the names of the columns of `Batch.metrics`

    def __init__(self, games: int, **settings: Any) -> None:
        if games < 1:
            raise InputError(f"A batch needs at least 1 game, not {games}.")
        self.games = games
        self.settings = validate(self.Settings, settings, prefix="env")
        self.world: Arrays = {}  # the game's own changing arrays; saved and restored with `batch`
        self.spec = self.build()

        (kind,) = self.spec.kinds
        ((part, (shape, dtype)),) = kind.observation_parts.items()
        slots = (games, len(self.spec.agents))
        self.batch = batch = Batch(
            streams=np.zeros((games, 1), np.uint64),
            progress=np.ones(1),
            steps=np.zeros(games, np.int64),
            observations=np.zeros((*slots, *shape), dtype),
            acts=np.zeros(slots, bool),
            first=np.zeros(slots, bool),
            positions=np.zeros((*slots, 2), np.float32),
            rewards=np.zeros(slots, np.float32),
            terminated=np.zeros(slots, bool),
            truncated=np.zeros(slots, bool),
            done=np.zeros(games, bool),
            metrics=np.zeros((games, len(self.metrics))),
        )
        positions = batch.positions if self.spec.has_positions else None
        observations = {kind.name: {part: batch.observations}}
        self._view = View(observations, batch.acts, batch.acts, batch.acts, batch.first, positions=positions)
        metrics = dict(zip(self.metrics, batch.metrics.T, strict=True))
        self._outcome = Outcome(batch.rewards, batch.terminated, batch.truncated, batch.done, metrics)

        self._kind = kind.name
        if kind.discrete_actions:
            self._actions = ("discrete", np.int64, (*slots, len(kind.discrete_actions)))
        else:
            self._actions = ("continuous", np.float32, (*slots, kind.continuous_actions))
        self.last_actions: np.ndarray | None = None  # as `advance` got them, for pictures
        self._next_streams = np.random.default_rng().integers(2**64, size=games, dtype=np.uint64)
        self._reseed = np.ones(games, bool)

    @abstractmethod
    def build(self) -> GameSpec:
        """From `self.settings`, fill `self.world` for `self.games` games and describe the game."""

    @abstractmethod
    def start(self, which: np.ndarray) -> None:
        """Begin an episode in the games where `which` (bool [B]) is set."""

    @abstractmethod
    def advance(self, actions: np.ndarray) -> None:
        """Step every game. `actions`: int64 [B, N, K] if discrete, else float32 [B, N, C], unclipped."""

    def picture(self) -> np.ndarray:
        """The first game as uint8 [H, W, 3]. A game of your own defines this to be drawn."""
        return self._painter.picture()

    @property
    def can_be_drawn(self) -> bool:
        return self.draws_itself or has_painter(self)

    @property
    def draws_itself(self) -> bool:
        return type(self).picture is not BatchedGame.picture

    @cached_property
    def _painter(self) -> "Painter":
        return make_painter(self)

    @classmethod
    def parallel_env(cls, render_mode: str | None = None, **settings: Any) -> "ParallelView":
        """One copy of the game, as a PettingZoo parallel environment."""
        from .parallel_view import ParallelView

        return ParallelView(cls(1, **settings), render_mode)

    def seed(self, seeds: np.ndarray) -> None:
        self._next_streams[:] = scramble(np.asarray(seeds, np.uint64))
        self._reseed[:] = True

    def reset(self, which: np.ndarray) -> None:
        which = _checked("which", which, bool, (self.games,))
        np.copyto(self.batch.streams[:, 0], self._next_streams, where=which & self._reseed)
        self._reseed[which] = False
        self.batch.steps[which] = 0
        self.start(which)

    def view(self) -> View:
        return self._view

    def step(self, actions: dict[str, Arrays]) -> Outcome:
        part, dtype, shape = self._actions
        self.last_actions = chosen = _checked("actions", actions[self._kind][part], dtype, shape)
        np.add(self.batch.steps, 1, out=self.batch.steps)
        self.advance(chosen)
        return self._outcome

    def set_progress(self, progress: float) -> None:
        self.batch.progress[0] = progress

    def get_state(self) -> Arrays:
        return {name: array.copy() for name, array in self._changing_arrays().items()}

    def set_state(self, state: Arrays) -> None:
        arrays = self._changing_arrays()
        if {name: a.shape for name, a in state.items()} != {name: a.shape for name, a in arrays.items()}:
            raise InputError("The saved games differ from these in their number or their settings.")
        for name, array in arrays.items():
            array[...] = state[name]

    def _changing_arrays(self) -> Arrays:
        # Records go as bytes, since safetensors stores only plain types.
        world = {f"world.{name}": a.view(np.uint8) if a.dtype.names else a for name, a in self.world.items()}
        return {**self.batch._asdict(), **world, "next_streams": self._next_streams, "reseed": self._reseed}

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy by rebuilding, since a plain copy would part the arrays that share memory."""
        return partial(type(self), self.games, **self.settings.model_dump()), (), self.get_state()

    def __setstate__(self, state: Arrays) -> None:
        self.set_state(state)


def _checked(name: str, array: np.ndarray, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
    """Kernels check no bounds, and would be compiled again for another type or layout."""
    array = np.ascontiguousarray(array, dtype)
    if array.shape != shape:
        raise ValueError(f"`{name}` must have the shape {shape}, not {array.shape}.")
    return array
