"""A game of your own: a guide sees where the exit is, and a blind walker must get there.

    huddle check-env examples/own_game.py
    huddle train env.name=examples/own_game.py:parallel_env model.name=commnet steps=40000

It is a plain PettingZoo game and imports nothing from Huddle. The two agents have different spaces, and the
guide has no move at all: it helps only through the messages that the model learns to send.
"""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

ByAgent = dict[str, Any]
MOVES = (-1, 0, 1)


class Corridor(ParallelEnv):
    main_metric = "success_rate"  # optional: the figure that progress lines show

    def __init__(self, cells: int = 5) -> None:
        self.metadata = {"name": "corridor"}
        self.possible_agents = ["guide", "walker"]
        self.cells = cells

    def observation_space(self, agent: str) -> Space:
        return Discrete(self.cells)  # the exit's cell for the guide, its own for the walker

    def action_space(self, agent: str) -> Space:
        return Discrete(len(MOVES) if agent == "walker" else 1)

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[ByAgent, ByAgent]:
        self.exit, self.walker = np.random.default_rng(seed).integers(self.cells, size=2).tolist()
        self.agents = self.possible_agents.copy()
        self.steps_left = self.cells - 1
        return self._observe()

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self.walker += MOVES[actions["walker"]]
        self.steps_left -= 1
        observations, infos = self._observe()
        at_exit, over = self.walker == self.exit, self.steps_left == 0
        if over:
            self.agents = []
            for info in infos.values():
                info["success_rate"] = float(at_exit)  # numbers in the last infos become metrics
        rewards, terminations, truncations = (
            dict.fromkeys(self.possible_agents, value) for value in (float(at_exit), False, over)
        )
        return observations, rewards, terminations, truncations, infos

    def _observe(self) -> tuple[ByAgent, ByAgent]:
        legal = np.array([0 <= self.walker + move < self.cells for move in MOVES], np.int8)
        return {"guide": self.exit, "walker": self.walker}, {"guide": {}, "walker": {"action_mask": legal}}


parallel_env = Corridor
