"""A game whose score is one of its settings, so that a sweep's outcome is known beforehand."""

import os
import time
from pathlib import Path

from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv


class Dial(ParallelEnv):
    """One step, in which each agent is paid `pay`, plus `crowding` for each agent.

    It is slow while the file `brake` exists. `fault` is "raises", or "dies" to end its process once.
    """

    size_free = True

    def __init__(self, pay=1.0, n_agents=2, crowding=0.0, brake=None, fault=None, scar=None):
        self.possible_agents = [f"agent_{index}" for index in range(n_agents)]
        self.pay, self.brake, self.fault, self.scar = pay + crowding * n_agents, brake, fault, scar

    def observation_space(self, agent):
        return Discrete(2)

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return self._each(0), {agent: {} for agent in self.agents}

    def step(self, actions):
        if self.brake and Path(self.brake).exists():
            time.sleep(0.1)
        if self.fault == "raises":
            raise ZeroDivisionError("the dial is broken")
        if self.fault == "dies" and not Path(self.scar).exists():
            Path(self.scar).touch()
            os._exit(1)
        self.agents = []
        infos = {agent: {} for agent in self.possible_agents}
        return self._each(0), self._each(self.pay), self._each(True), self._each(False), infos

    def _each(self, value):
        return dict.fromkeys(self.possible_agents, value)
