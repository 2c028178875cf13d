"""Hare-hunters: each hunter can catch one prey, and all are paid only if every prey is caught in time.

With `stags`, half of the prey take several hunters and pay those alone. See docs/games.md.
"""

import math
from typing import Literal, Self

import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field, model_validator

from ..experiment.settings import Settings
from .batched_game import BatchedGame
from .hare_hunters_rules import (
    BODY_FLOATS,
    METRICS,
    NEAREST_FLOATS,
    ROW_STEPS,
    SEEN,
    Hunt,
    advance_games,
    start_games,
)
from .spec import GameSpec, Kind
from .team_env import View

SIZE, HUNTERS_AT_SIZE = 30, 20  # beyond that many hunters, the default grid grows to keep their density
START_SHARE = 8 / 30  # of the grid's side, where the curriculum begins


class HuntSettings(Settings):
    """What is left at None follows from `n_agents`."""

    n_agents: int = Field(default=10, ge=1, le=2_000)  # a step compares every hunter with every body
    n_prey: int | None = Field(default=None, ge=1, le=2_000)
    size: int | None = Field(default=None, ge=2, le=2_000)
    max_steps: int | None = Field(default=None, ge=1, le=1_000_000)
    moving: bool = False
    stags: bool = False
    stag_points: int = Field(default=2, ge=2, le=2_000)  # the hunters that one stag takes
    observation: Literal["nearest", "global"] = "nearest"
    curriculum: bool = True  # the grid grows, between these two shares of training
    ramp_start: float = Field(default=0.2, ge=0, le=1)
    ramp_end: float = Field(default=0.6, ge=0, le=1)

    @model_validator(mode="after")
    def _can_be_won(self) -> Self:
        full = self.with_defaults()
        hunters, prey, size = self.n_agents, full.n_prey or 0, full.size or 0
        if self.ramp_start > self.ramp_end:
            raise ValueError(f"ramp_start ({self.ramp_start}) must not be above ramp_end ({self.ramp_end})")
        if hunters + prey > size * size:
            raise ValueError(f"{hunters} hunters and {prey} prey do not fit on a grid of size={size}")
        if not self.stags and prey > hunters:
            raise ValueError(
                f"a hunter catches one hare, so n_prey ({prey}) cannot pass n_agents ({hunters})"
            )
        if self.stags and (prey < 2 or hunters < self.stag_points):
            raise ValueError(f"stags need n_prey of at least 2 and n_agents of at least {self.stag_points}")
        return self

    def with_defaults(self) -> Self:
        prey = self.n_prey or self.n_agents
        size = self.size or math.ceil(SIZE * math.sqrt(max(1, max(self.n_agents, prey) / HUNTERS_AT_SIZE)))
        return self.model_copy(update={"n_prey": prey, "size": size, "max_steps": self.max_steps or 2 * size})


class HareHunters(BatchedGame):
    Settings = HuntSettings
    metrics = METRICS

    def build(self) -> GameSpec:
        self.settings = settings = self.settings.with_defaults()
        n, size_free = settings.n_agents, settings.observation == "nearest"
        self.world = {
            "hunters": np.zeros((self.games, n, 3), np.int32),
            "prey": np.zeros((self.games, settings.n_prey, 3), np.int32),
            "sizes": np.zeros(self.games, np.int64),  # of each episode's grid
        }
        self._keys = np.zeros((2, SEEN), np.int64)
        self._taken = np.zeros(settings.size**2, bool)
        self._alive = np.ones((self.games, n), bool)
        floats = NEAREST_FLOATS if size_free else BODY_FLOATS * (n + settings.n_prey) + 2
        observation_space = Box(-np.inf, np.inf, (floats,), np.float32)
        return GameSpec(
            agents=tuple(f"hunter_{slot}" for slot in range(n)),
            kinds=(Kind("hunter", tuple(range(n)), observation_space, Discrete(len(ROW_STEPS))),),
            has_positions=True,
            has_bystanders=True,
            size_free=size_free,
            main_metric="return_per_agent" if settings.stags else "success_rate",
            max_steps=settings.max_steps,
        )

    def start(self, which: np.ndarray) -> None:
        hunters, prey, sizes = self.world.values()
        start_games(self.batch, hunters, prey, sizes, self._keys, self.hunt(), self._taken, which)

    def advance(self, actions: np.ndarray) -> None:
        hunters, prey, sizes = self.world.values()
        advance_games(self.batch, hunters, prey, sizes, self._keys, self.hunt(), actions)

    def view(self) -> View:
        """A frozen hunter neither acts nor talks, but lives on to share the reward."""
        return super().view()._replace(alive=self._alive)

    def hunt(self) -> Hunt:
        """The settings at this point of the curriculum."""
        settings, size, progress = self.settings, self.settings.size, self.batch.progress.item()
        if settings.curriculum and progress < settings.ramp_end:
            share = float(np.interp(progress, (settings.ramp_start, settings.ramp_end), (START_SHARE, 1)))
            size = max(round(share * size), math.isqrt(settings.n_agents + settings.n_prey - 1) + 1)
        stags = settings.n_prey // 2 if settings.stags else 0
        sees_all = settings.observation == "global"
        return Hunt(size, settings.max_steps, stags, settings.stag_points, settings.moving, sees_all)


parallel_env = HareHunters.parallel_env
