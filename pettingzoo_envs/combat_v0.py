"""The combat game of CommNet (Sukhbaatar et al., 2016): short-sighted fighters against as many bots.

The rules are those of the authors' released code. See docs/combat.md.
"""

import math
from typing import Self

import numpy as np
from gymnasium.spaces import Discrete, MultiBinary
from pydantic import Field, model_validator

from ..experiment.settings import Settings
from .batched_game import BatchedGame
from .combat_rules import METRICS, Battles, advance_games, start_games
from .combat_sight import observation_bits
from .combat_state import state_floats
from .combat_units import ATTACK, FIELDS, Arena
from .spec import GameSpec, Kind
from .team_env import Outcome, View

SIZE, SPAWN, STEPS = 15, 11, 40
FIGHTERS_AT_SIZE = 10  # beyond that many a side, the three grow by default, which keeps the density


class CombatSettings(Settings):
    """What is left at None follows from `n_agents`."""

    n_agents: int = Field(default=5, ge=1, le=500)  # a side; each fighter has inputs and an action per bot
    vision: int = Field(default=1, ge=1, le=20)  # cells seen in each direction, by fighters and bots
    spawn: int | None = Field(default=None, ge=1, le=999)  # the side of the square that a team starts in
    size: int | None = Field(default=None, ge=2, le=500)
    max_steps: int | None = Field(default=None, ge=1, le=1_000_000)
    masks: bool = True  # forbid the attacks that the rules would void: on a team-mate, or while reloading
    mask_unseen: bool = False  # also those on bots outside the fighter's own window
    tactical_state: bool = False  # the global state says who threatens whom, not who stands where
    # The weights of `Outcome.shaping`:
    win_bonus: float = 1.0
    hit_bonus: float = 0.1
    wound_cost: float = 0.05
    together_bonus: float = 0.05

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.spawn is not None and self.spawn % 2 == 0:
            raise ValueError(
                f"spawn is the side of a square round one cell, so it must be odd, not {self.spawn}: "
                f"5 is the paper's, and {SPAWN} the released code's"
            )
        if self.mask_unseen and not self.masks:
            raise ValueError("mask_unseen needs masks=true, and the presets set it. Add mask_unseen=false")
        return self

    def with_defaults(self) -> Self:
        growth = math.sqrt(max(1, self.n_agents / FIGHTERS_AT_SIZE))
        size = self.size or math.ceil(SIZE * growth)
        spawn = self.spawn or int(SPAWN * growth) | 1
        steps = self.max_steps or max(STEPS, math.ceil(STEPS * size / SIZE))
        return self.model_copy(update={"size": size, "spawn": spawn, "max_steps": steps})


class Combat(BatchedGame):
    Settings = CombatSettings
    metrics = METRICS

    def build(self) -> GameSpec:
        self.settings = settings = self.settings.with_defaults()
        n = settings.n_agents
        actions, state_size = ATTACK + 2 * n, state_floats(n, tactical=settings.tactical_state)
        self.battles = Battles(
            units=np.zeros((self.games, 2 * n, FIELDS), np.int32),
            masks=np.zeros((self.games, n, actions), bool),
            state=np.zeros((self.games, state_size), np.float32),
            shaping=np.zeros((self.games, n), np.float32),
        )
        self.battles.masks[:, :, :ATTACK] = True
        self.world = self.battles._asdict()
        self.arena = Arena(
            size=settings.size,
            vision=settings.vision,
            scatter=settings.spawn // 2,
            limit=settings.max_steps,
            mask_unseen=settings.mask_unseen,
            tactical_state=settings.tactical_state,
            win_bonus=float(settings.win_bonus),
            hit_bonus=float(settings.hit_bonus),
            wound_cost=float(settings.wound_cost),
            together_bonus=float(settings.together_bonus),
        )
        self._order = np.zeros(2 * n, np.int64)
        self._alive = np.ones((self.games, n), bool)
        observation_space = MultiBinary(observation_bits(n, settings.size, settings.vision))
        return GameSpec(
            agents=tuple(f"fighter_{slot}" for slot in range(n)),
            kinds=(Kind("fighter", tuple(range(n)), observation_space, Discrete(actions), settings.masks),),
            state_size=state_size,
            has_positions=True,
            has_bystanders=True,
            main_metric="success_rate",
            max_steps=settings.max_steps,
        )

    def start(self, which: np.ndarray) -> None:
        start_games(self.batch, self.battles, self.arena, self._order, which)

    def advance(self, actions: np.ndarray) -> None:
        advance_games(self.batch, self.battles, self.arena, self._order, actions)

    def step(self, actions: dict[str, dict[str, np.ndarray]]) -> Outcome:
        return super().step(actions)._replace(shaping=self.battles.shaping)

    def view(self) -> View:
        """A fallen fighter neither acts nor talks, but lives on to share the final reward."""
        masks = {"fighter": self.battles.masks} if self.settings.masks else None
        return super().view()._replace(alive=self._alive, action_masks=masks, state=self.battles.state)


parallel_env = Combat.parallel_env
