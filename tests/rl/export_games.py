"""An outside game with all that an export must carry."""

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from pettingzoo import ParallelEnv

SCOUT = (
    Dict(camera=Box(0, 255, (3, 16, 18), np.uint8), fuel=Box(900, 1100, (2,)), gear=Discrete(3, start=1)),
    Dict(lights=MultiDiscrete([2, 4], start=[5, 0]), push=Box(10, 30, (2,))),
)
GUARD = (Box(-3, 3, (2, 2)), Discrete(5))


class Patrol(ParallelEnv):
    """Scouts and guards see noise. Guards have action masks; `guard_0` comes late and `scout_0` leaves."""

    size_free = True

    def __init__(self, scouts=2, guards=3):
        self.possible_agents = [f"guard_{i}" for i in range(guards)] + [f"scout_{i}" for i in range(scouts)]

    def observation_space(self, agent):
        return (SCOUT if "scout" in agent else GUARD)[0]

    def action_space(self, agent):
        return (SCOUT if "scout" in agent else GUARD)[1]

    def reset(self, seed=None, options=None):
        self.random, self.time = np.random.default_rng(seed), 0
        for space in (SCOUT[0], GUARD[0]):
            space.seed(seed)
        self.agents = self.possible_agents[1:]
        return self._observe(self.agents)

    def step(self, actions):
        assert all(self.action_space(agent).contains(actions[agent]) for agent in self.agents)
        self.time += 1
        shown = self.possible_agents[:1] * (self.time == 2) + self.agents
        ended = {agent: self.time == (4 if agent == "scout_0" else 7) for agent in shown}
        rewards = {agent: float(agent in self.agents) * self.random.normal() for agent in shown}
        self.agents = [agent for agent in shown if not ended[agent]]
        observations, infos = self._observe(shown)
        return observations, rewards, ended, dict.fromkeys(shown, False), infos

    def _observe(self, agents):
        infos = {
            agent: {"action_mask": self.random.permutation(np.int8([1, 1, 1, 0, 0]))}
            if "guard" in agent
            else {}
            for agent in agents
        }
        return {agent: self.observation_space(agent).sample() for agent in agents}, infos
