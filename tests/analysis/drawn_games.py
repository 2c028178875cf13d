"""Outside games whose pictures are easy to check."""

import os

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

from huddle.pettingzoo_envs.levers_v0 import Levers


class Blind(ParallelEnv):
    possible_agents = ("one",)

    def observation_space(self, agent):
        return Discrete(2)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents, self.clock = ["one"], 0
        return {"one": 0}, {"one": {}}

    def step(self, actions):
        self.clock += 1
        self.agents = ["one"] * (self.clock < 4)
        return {"one": 0}, {"one": 0.0}, {"one": not self.agents}, {"one": False}, {"one": {}}


class Lamp(Blind):
    """Grows brighter by a quarter at each step."""

    def __init__(self, render_mode=None, form="rgb"):
        self.render_mode, self.form = render_mode, form

    def render(self):
        assert self.render_mode == "rgb_array" and os.environ["SDL_VIDEODRIVER"] == "dummy"
        if self.form == "breaks" and self.clock == 2:
            raise RuntimeError("The bulb has gone.")
        light = np.full((3, 6, 4), 60 * self.clock, np.uint8)
        forms = {"rgba": light, "grey": light[:, :, 0] / 255, "text": "o", "nothing": None}
        return forms.get(self.form, light[:, :, :3])


class GreenLevers(Levers):
    def picture(self):
        return np.full((8, 8, 3), (0, 200, 0), np.uint8)
