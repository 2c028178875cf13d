"""A game of your own with tasks: each porter is told to walk to one end of a corridor, or to both in turn.

    huddle train env.name=examples/own_task_game.py:Porters model.name=recursive steps=40000

It is a plain PettingZoo game. `possible_tasks` lists the tasks, and each agent's info names its own.
"""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Discrete, MultiDiscrete
from pettingzoo import ParallelEnv

ByAgent = dict[str, Any]
CELLS, MAX_STEPS = 5, 10
ENDS = {"west": 0, "east": CELLS - 1}


class Porters(ParallelEnv):
    main_metric = "success_rate"

    def __init__(self, n_agents: int = 2) -> None:
        self.metadata = {"name": "porters"}
        self.possible_agents = [f"porter_{number}" for number in range(n_agents)]
        self.possible_tasks = [["west"], ["east"], ["west", "east"], ["east", "west"]]

    def observation_space(self, agent: str) -> Space:
        return MultiDiscrete(
            [CELLS, 3]
        )  # its cell, and how many ends it has reached. The task is not in here.

    def action_space(self, agent: str) -> Space:
        return Discrete(2)  # west or east

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[ByAgent, ByAgent]:
        random = np.random.default_rng(seed)
        self.agents, self.steps = self.possible_agents.copy(), 0
        self.task = {agent: self.possible_tasks[random.integers(4)] for agent in self.agents}
        self.cell = {agent: int(random.integers(1, CELLS - 1)) for agent in self.agents}
        self.reached = dict.fromkeys(self.agents, 0)
        return self._observe(), {agent: {"task": task} for agent, task in self.task.items()}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        self.steps += 1
        for agent, action in actions.items():
            self.cell[agent] = min(max(self.cell[agent] + (1 if action else -1), 0), CELLS - 1)
            self.reached[agent] += self.cell[agent] == ENDS[self.task[agent][self.reached[agent]]]
        finished = {agent: self.reached[agent] == len(task) for agent, task in self.task.items()}
        observations = self._observe()
        rewards = {agent: finished[agent] - 0.1 for agent in self.agents}
        terminations = {agent: finished[agent] for agent in self.agents}
        truncations = dict.fromkeys(self.agents, self.steps == MAX_STEPS)
        infos = {agent: {"success": all(finished.values())} for agent in self.agents}  # a task stays as it is
        self.agents = [agent for agent in self.agents if not (terminations[agent] or truncations[agent])]
        return observations, rewards, terminations, truncations, infos

    def _observe(self) -> ByAgent:
        return {agent: np.array([self.cell[agent], self.reached[agent]]) for agent in self.agents}
