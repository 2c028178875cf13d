"""The traffic junction of CommNet (Sukhbaatar et al., 2016) and IC3Net (Singh et al., 2019), and a city.

Each car follows a fixed route and chooses gas (0) or brake (1). See docs/games.md.
"""

from typing import Literal, Self

import numpy as np
from gymnasium.spaces import Discrete, MultiBinary
from pydantic import Field, model_validator

from ..experiment.settings import Settings
from .batched_game import BatchedGame
from .spec import GameSpec, Kind
from .team_env import Arrays, Outcome
from .traffic_junction_cars import CAR, RANKED
from .traffic_junction_roads import build_roads
from .traffic_junction_rules import CITY_METRICS, METRICS, Traffic, advance_games, start_games
from .traffic_junction_sight import CELL_BITS, OWN_BITS

MAX_JUNCTION_CARS, MAX_CITY_CARS = 1_000, 1_000_000
LEVELS = {
    "easy": {"n_agents": 5, "arrival_rate": 0.3, "start_rate": 0.06, "max_steps": 20},
    "medium": {"n_agents": 10, "arrival_rate": 0.2, "start_rate": 0.03, "max_steps": 40},
    "hard": {"n_agents": 20, "arrival_rate": 0.05, "start_rate": 0.015, "max_steps": 40},
    "city": {"n_agents": 20, "arrival_rate": 1.0, "start_rate": 0.3, "max_steps": 40},
}


class JunctionSettings(Settings):
    """What is left at None follows from `level` and `rules`."""

    level: Literal["easy", "medium", "hard", "city"] = "medium"
    rules: Literal["commnet", "ic3net"] = "commnet"
    n_agents: int | None = Field(default=None, ge=1, le=MAX_CITY_CARS)  # the most cars on the road at once
    vision: int | None = Field(
        default=None, ge=0, le=17
    )  # cells seen in each direction; 17 shows any whole map
    arrival_rate: float | None = Field(default=None, gt=0, le=1)
    max_steps: int | None = Field(default=None, ge=1, le=1_000_000)
    curriculum: bool = True  # the rate rises from `start_rate`, between these two shares of training
    start_rate: float | None = Field(default=None, gt=0, le=1)
    ramp_start: float = Field(default=0.2, ge=0, le=1)
    ramp_end: float = Field(default=0.6, ge=0, le=1)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.level != "city" and (self.n_agents or 0) > MAX_JUNCTION_CARS:
            raise ValueError(
                f"one junction takes n_agents up to {MAX_JUNCTION_CARS}; use level=city for more"
            )
        if self.ramp_start > self.ramp_end:
            raise ValueError(f"ramp_start ({self.ramp_start}) must not be above ramp_end ({self.ramp_end})")
        final = self.arrival_rate or LEVELS[self.level]["arrival_rate"]
        if (self.start_rate or 0) > final:
            raise ValueError(f"start_rate ({self.start_rate}) must not be above arrival_rate ({final})")
        return self

    def with_defaults(self) -> Self:
        values = {**LEVELS[self.level], "vision": 1 if self.rules == "commnet" else 0}
        if (self.level, self.rules) == ("hard", "ic3net"):
            values["max_steps"] = 60
        values |= self.model_dump(exclude_none=True)
        values["start_rate"] = min(values["start_rate"], values["arrival_rate"])
        return self.model_copy(update=values)


class TrafficJunction(BatchedGame):
    Settings = JunctionSettings

    def build(self) -> GameSpec:
        self.settings = settings = self.settings.with_defaults()
        cars, city = settings.n_agents, settings.level == "city"
        self.metrics = METRICS + CITY_METRICS if city else METRICS
        self.roads = roads = build_roads(settings.level, settings.rules, settings.vision, cars)
        self.world = {
            "cars": np.zeros((self.games, cars), CAR),
            "tallies": np.zeros((self.games, 3), np.int64),
        }
        self._crowd = np.zeros((roads.tiles * roads.tile_cells, RANKED + 1), np.int32)
        self._shaping = np.zeros((self.games, cars), np.float32)
        bits = len(roads.points) + len(roads.lengths) + OWN_BITS + CELL_BITS * roads.window.shape[2]
        return GameSpec(
            agents=tuple(f"car_{slot}" for slot in range(cars)),
            kinds=(Kind("car", tuple(range(cars)), MultiBinary(bits), Discrete(2)),),
            has_positions=True,
            size_free=True,
            main_metric="safe_trips_per_car" if city else "success_rate",
            max_steps=settings.max_steps,
        )

    def start(self, which: np.ndarray) -> None:
        cars, tallies = self.world.values()
        start_games(self.batch, cars, tallies, self._crowd, self.roads, self.traffic(), which)

    def advance(self, actions: np.ndarray) -> None:
        cars, tallies = self.world.values()
        advance_games(
            self.batch, cars, tallies, self._crowd, self.roads, self.traffic(), actions, self._shaping
        )

    def step(self, actions: dict[str, Arrays]) -> Outcome:
        return super().step(actions)._replace(shaping=self._shaping)

    def traffic(self) -> Traffic:
        """The settings at this point of the curriculum: fewer arrivals, or in the city fewer cars."""
        settings, progress = self.settings, self.batch.progress.item()
        rate, cars, city = settings.arrival_rate, settings.n_agents, settings.level == "city"
        if settings.curriculum and progress < settings.ramp_end:
            ramp, rates = (settings.ramp_start, settings.ramp_end), (settings.start_rate, rate)
            eased = float(np.interp(progress, ramp, rates))
            rate, cars = (rate, max(1, round(cars * eased / rate))) if city else (eased, cars)
        return Traffic(settings.rules == "ic3net", city, settings.max_steps, float(rate), cars)


parallel_env = TrafficJunction.parallel_env
