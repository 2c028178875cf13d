"""Predator-prey, as in IC3Net: short-sighted predators must all reach one prey that never moves.

Whoever finds the prey can tell the others where it is. See docs/predator-prey.md.
"""

from typing import Literal, Self

import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field, model_validator

from ..experiment.settings import Settings
from .batched_game import BatchedGame
from .predator_prey_rules import (
    CELL_FLOATS,
    COMPETITIVE,
    COOPERATIVE,
    METRICS,
    MIXED,
    ROW_STEPS,
    STATE_FLOATS,
    Chase,
    World,
    advance_games,
    start_games,
)
from .spec import GameSpec, Kind
from .team_env import Arrays, Outcome, View

LEVELS = {
    "easy": {"size": 5, "n_agents": 3, "vision": 0, "max_steps": 20},
    "medium": {"size": 10, "n_agents": 5, "vision": 1, "max_steps": 40},
    "hard": {"size": 20, "n_agents": 10, "vision": 1, "max_steps": 80},
}
MODES = {"mixed": MIXED, "cooperative": COOPERATIVE, "competitive": COMPETITIVE}


class ChaseSettings(Settings):
    """What is left at None follows from `level`."""

    level: Literal["easy", "medium", "hard"] = "medium"
    n_agents: int | None = Field(default=None, ge=1, le=100_000)  # the predators
    size: int | None = Field(default=None, ge=2, le=1_000)
    vision: int | None = Field(default=None, ge=0, le=50)
    max_steps: int | None = Field(default=None, ge=1, le=1_000_000)
    mode: Literal["mixed", "cooperative", "competitive"] = "mixed"
    talking_prey: bool = False
    # The weights of `Outcome.shaping`, which only `algo.shaping` pays:
    explore_bonus: float = Field(default=0.05, ge=0, le=1_000)  # for a window's width of new cells
    approach_bonus: float = Field(default=0.05, ge=0, le=1_000)  # for a step towards a prey that was found
    clock_cost: float = Field(default=0.0, ge=0, le=1_000)  # to all predators, for a step that any is missing

    @model_validator(mode="after")
    def _all_fit(self) -> Self:
        full = self.with_defaults()
        if (full.n_agents or 0) >= (full.size or 0) ** 2:
            raise ValueError(
                f"{full.n_agents} predators and the prey do not fit on a grid of size={full.size}; "
                "raise env.size"
            )
        return self

    def with_defaults(self) -> Self:
        unset = {key: value for key, value in LEVELS[self.level].items() if getattr(self, key) is None}
        return self.model_copy(update=unset)


class PredatorPrey(BatchedGame):
    Settings = ChaseSettings
    metrics = METRICS

    def build(self) -> GameSpec:
        self.settings = settings = self.settings.with_defaults()
        predators, size, vision = settings.n_agents, settings.size, settings.vision
        agents = tuple(f"predator_{slot}" for slot in range(predators)) + ("prey",) * settings.talking_prey
        bonuses = float(settings.explore_bonus), float(settings.approach_bonus), float(settings.clock_cost)
        self._chase = Chase(size, vision, settings.max_steps, MODES[settings.mode], *bonuses)
        self._world = World(
            bodies=np.zeros((self.games, predators + 1, 2), np.int32),
            seen=np.zeros((self.games, size, size), bool),
            search=np.zeros((self.games, 2), np.int64),
            state=np.zeros((self.games, 2 * size + STATE_FLOATS), np.float32),
            shaping=np.zeros((self.games, len(agents)), np.float32),
        )
        self.world = self._world._asdict()
        self._crowd = np.zeros(size * size, np.int32)
        self._everyone = np.ones((self.games, len(agents)), bool)
        observation_space = Box(0, np.inf, (2 * size + CELL_FLOATS * (2 * vision + 1) ** 2,), np.float32)
        ends_early = settings.mode == "mixed"
        return GameSpec(
            agents=agents,
            kinds=(Kind("predator", tuple(range(len(agents))), observation_space, Discrete(len(ROW_STEPS))),),
            state_size=self._world.state.shape[1],
            has_positions=True,
            size_free=True,
            main_metric="episode_length" if ends_early else "return_per_agent",
            lower_is_better=ends_early,
            max_steps=settings.max_steps,
        )

    def start(self, which: np.ndarray) -> None:
        start_games(self.batch, self._world, self._crowd, self._chase, which)

    def advance(self, actions: np.ndarray) -> None:
        advance_games(self.batch, self._world, self._crowd, self._chase, actions)

    def view(self) -> View:
        """The prey, and a predator that has reached it, do not act. They still observe, talk and are paid."""
        return super().view()._replace(talks=self._everyone, alive=self._everyone, state=self._world.state)

    def step(self, actions: dict[str, Arrays]) -> Outcome:
        return super().step(actions)._replace(shaping=self._world.shaping)


parallel_env = PredatorPrey.parallel_env
