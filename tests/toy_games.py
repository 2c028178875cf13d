"""Tiny PettingZoo games, each with one difficulty. Name one as `tests/toy_games.py:ClassName`.

Where a docstring gives no other figure, the best return per agent is 1.
"""

import random

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from pettingzoo import ParallelEnv

ONE_HOT = np.eye(4, dtype=np.float32)
CUE = Box(0, 1, (4,), np.float32)
FOUR = Discrete(4)
BLANK = np.zeros(4, np.float32)


class Toy(ParallelEnv):
    """Each agent is shown a target from 0 to 3 and must name it. One step. Subclasses change one thing."""

    possible_agents = ("a", "b")
    length = 1

    def observation_space(self, agent):
        return CUE

    def action_space(self, agent):
        return FOUR

    def observe(self, agent):
        return ONE_HOT[self.targets[agent]]

    def pay(self, agent, actions):
        return float(actions[agent] == self.targets[agent])

    def inform(self, agent):
        return {}

    def starters(self):
        return list(self.possible_agents)

    def draw(self):
        self.targets = {agent: self.random.randrange(4) for agent in self.possible_agents}

    def reset(self, seed=None, options=None):
        self.random, self.time = random.Random(seed), 0
        self.agents = self.starters()
        self.draw()
        return {a: self.observe(a) for a in self.agents}, {a: self.inform(a) for a in self.agents}

    def step(self, actions):
        agents = self.agents
        rewards = {agent: self.pay(agent, actions) for agent in agents}
        self.time += 1
        over = self.time >= self.length
        if over:
            self.agents = []
        else:
            self.draw()
        observations, infos = {a: self.observe(a) for a in agents}, {a: self.inform(a) for a in agents}
        return observations, rewards, dict.fromkeys(agents, over), dict.fromkeys(agents, False), infos


def _picture(shape, dtype, target, channels_first=False):
    """Dark but for the quarter that the target names."""
    picture = np.zeros(shape, dtype)
    plane = picture[0] if channels_first else picture
    height, width = plane.shape[0] // 2, plane.shape[1] // 2
    row, column = divmod(target, 2)
    plane[row * height : (row + 1) * height, column * width : (column + 1) * width] = (
        255 if dtype == np.uint8 else 1
    )
    return picture


# Name -> (space, target -> observation)
OBSERVATIONS = {
    "box": (Box(-np.inf, np.inf, (4,), np.float64), lambda t: ONE_HOT[t].astype(np.float64)),
    "box_2d": (Box(0, 5, (2, 2), np.int32), lambda t: 5 * ONE_HOT[t].astype(np.int32).reshape(2, 2)),
    "grid": (Box(0, 1, (7, 7, 3), np.float32), lambda t: _picture((7, 7, 3), np.float32, t)),
    "image": (Box(0, 255, (17, 19, 3), np.uint8), lambda t: _picture((17, 19, 3), np.uint8, t)),
    "image_channels_first": (
        Box(0, 1, (2, 16, 18), np.float32),
        lambda t: _picture((2, 16, 18), np.float32, t, channels_first=True),
    ),
    "image_2d": (Box(0, 255, (16, 16), np.uint8), lambda t: _picture((16, 16), np.uint8, t)),
    "discrete": (Discrete(4, start=-2), lambda t: t - 2),
    "multi_discrete": (MultiDiscrete([2, 3], start=[5, 0]), lambda t: np.array([5 + t // 2, t % 2])),
    "multi_binary": (MultiBinary(2), lambda t: np.array(divmod(t, 2), np.int8)),
    "dict": (
        Dict(half=Box(0, 1, (1,)), depth=Box(0, 255, (16, 16), np.uint8)),
        lambda t: {"half": np.float32([t // 2]), "depth": _picture((16, 16), np.uint8, t % 2)},
    ),
    "tuple": (Tuple([Discrete(2), Dict(x=Box(0, 1, ()))]), lambda t: (t // 2, {"x": np.array(t % 2, "f")})),
}

# Name -> (space, (action, target) -> whether it is right)
ACTIONS = {
    "discrete": (Discrete(4, start=10), lambda a, t: a == 10 + t),
    "multi_discrete": (MultiDiscrete([3, 4], start=[-1, 0]), lambda a, t: a[0] == t % 3 - 1 and a[1] == t),
    "multi_binary": (MultiBinary(2), lambda a, t: 2 * a[0] + a[1] == t),
    "box": (Box(100, 140, (1,)), lambda a, t: max(0, 1 - abs(a[0] - (105 + 10 * t)) / 20)),
    "box_unbounded": (Box(-np.inf, np.inf, (1,)), lambda a, t: 1 - abs(a[0] - (t - 1.5)) / 3),
    "dict": (
        Dict(half=Discrete(2), push=Box(-5, 5, (1,))),
        lambda a, t: a["half"] == t // 2 and (a["push"][0] > 0) == t % 2,
    ),
    "tuple": (Tuple([Discrete(2, start=1), MultiBinary(1)]), lambda a, t: 2 * (a[0] - 1) + a[1][0] == t),
}


class Sees(Toy):
    """The target comes in one of the `OBSERVATIONS`."""

    def __init__(self, space="box"):
        self.space, show = OBSERVATIONS[space]
        self.shown = [show(target) for target in range(4)]

    def observation_space(self, agent):
        return self.space

    def observe(self, agent):
        return self.shown[self.targets[agent]]


class Does(Toy):
    """The answer goes in one of the `ACTIONS`. Raises on an action outside the space."""

    def __init__(self, space="discrete"):
        self.space, self.score = ACTIONS[space]

    def action_space(self, agent):
        return self.space

    def pay(self, agent, actions):
        if not self.space.contains(actions[agent]):
            raise ValueError(f"{actions[agent]!r} is outside {self.space}")
        return float(self.score(actions[agent], self.targets[agent]))


class Masked(Toy):
    """One wrong answer is forbidden, at random, and raises. `where`: "observation" or "info"."""

    length = 2

    def __init__(self, where="observation"):
        self.in_info = where == "info"

    def observation_space(self, agent):
        return CUE if self.in_info else Dict(observation=CUE, action_mask=Box(0, 1, (4,), np.int8))

    def draw(self):
        super().draw()
        self.banned = {a: (target + self.random.randint(1, 3)) % 4 for a, target in self.targets.items()}

    def mask(self, agent):
        return (1 - ONE_HOT[self.banned[agent]]).astype(np.int8)

    def observe(self, agent):
        cue = super().observe(agent)
        return cue if self.in_info else {"observation": cue, "action_mask": self.mask(agent)}

    def inform(self, agent):
        return {"action_mask": self.mask(agent)} if self.in_info else {}

    def pay(self, agent, actions):
        if actions[agent] == self.banned[agent]:
            raise ValueError(f"{agent} played the illegal action {actions[agent]}")
        return super().pay(agent, actions) / self.length


class Tell(Toy):
    """Only `a` sees the target, and `b` must name it. Chance is 0.25. `unlike`: their spaces differ."""

    def __init__(self, unlike=False):
        self.unlike = unlike

    def observation_space(self, agent):
        return Discrete(1) if self.unlike and agent == "b" else CUE

    def action_space(self, agent):
        return Discrete(1) if self.unlike and agent == "a" else FOUR

    def observe(self, agent):
        if agent == "a":
            return ONE_HOT[self.targets["a"]]
        return 0 if self.unlike else BLANK

    def pay(self, agent, actions):
        self.won = float(actions["b"] == self.targets["a"])
        return self.won

    def inform(self, agent):
        return {"success_rate": self.won} if self.time else {}


class Offset(Toy):
    """Observations lie near 1,000, and a right answer pays `prize`."""

    def __init__(self, prize=1.0):
        self.prize = prize

    def observation_space(self, agent):
        return Box(1000, 1001, (4,), np.float32)

    def observe(self, agent):
        return super().observe(agent) + 1000

    def pay(self, agent, actions):
        return self.prize * super().pay(agent, actions)


class Opposite(Toy):
    """The rewards sum to 0: `a` gains by playing 0, `b` by playing 1, each at the other's cost."""

    def action_space(self, agent):
        return Discrete(2)

    def observe(self, agent):
        return ONE_HOT[int(agent == "b")]

    def pay(self, agent, actions):
        self.selfish = float(actions["a"] == 0 and actions["b"] == 1)
        lead = float(actions["a"] == 0) - float(actions["b"] == 1)
        return lead if agent == "a" else -lead

    def inform(self, agent):
        return {"success_rate": self.selfish} if self.time else {}


class TwoTeams(Toy):
    """Only `red_0` sees the target. `red_1` and `blue_1` win for their teams by naming it.

    Red can reach 1. Blue stays at 0.25 unless a message crosses between the teams.
    """

    possible_agents = ("red_0", "blue_0", "red_1", "blue_1")

    def observe(self, agent):
        return ONE_HOT[self.targets["red_0"]] if agent == "red_0" else BLANK

    def pay(self, agent, actions):
        return float(actions[f"{agent[:-2]}_1"] == self.targets["red_0"])


class Twins(Toy):
    """Three agents see the same and must all answer differently. Without identities the best is 0.375."""

    possible_agents = ("twin_0", "twin_1", "twin_2")

    def observe(self, agent):
        return BLANK

    def pay(self, agent, actions):
        return float(len(set(actions.values())) == 3)


class Crowd(Toy):
    """The plain game at any team size."""

    size_free = True

    def __init__(self, n_agents=3):
        self.possible_agents = [f"agent_{index}" for index in range(n_agents)]


class ComeAndGo(Toy):
    """Six steps, with the lives in `LIVES`. Each right answer pays 1, so the best team return is 14.

    "early" is terminated and "cut" truncated. `last_observation=False` omits a leaver's last observation.
    """

    LIVES = (("stays", 0, 6), ("early", 0, 2), ("cut", 0, 3), ("late", 4, 6), ("mayfly", 2, 3))  # [from, to)
    possible_agents = tuple(name for name, _, _ in LIVES)

    def __init__(self, last_observation=True):
        self.last_observation = last_observation

    def starters(self):
        return [name for name, start, end in self.LIVES if start <= self.time < end]

    def step(self, actions):
        assert set(actions) == set(self.agents), f"actions for {set(actions)}, but agents {self.agents}"
        before = self.agents
        rewards = {agent: self.pay(agent, actions) for agent in before}
        self.time += 1
        self.agents = self.starters()
        self.draw()
        everyone = list(dict.fromkeys(before + self.agents))
        left = {agent: agent not in self.agents for agent in everyone}
        timed_out = {agent: left[agent] and (agent == "cut" or self.time == 6) for agent in everyone}
        return (
            {agent: self.observe(agent) for agent in (everyone if self.last_observation else self.agents)},
            dict.fromkeys(everyone, 0.0) | rewards,
            {agent: left[agent] and not timed_out[agent] for agent in everyone},
            timed_out,
            {agent: {} for agent in everyone},
        )


class Refilled(Toy):
    """Nine steps. Slot `b` holds three lives: steps 0-2, 3-4 and, after a vacancy, 7-8. Every step pays 1."""

    length = 9

    def pay(self, agent, actions):
        return 1.0

    def inform(self, agent):
        vacant = agent == "b" and self.time in (5, 6)
        return {"vacant": vacant, "active": not vacant, "first": agent == "b" and self.time == 3}


class Endless(Toy):
    """Never ends. Each right answer pays 1."""

    length = float("inf")


class Uneven(Toy):
    """Lasts 2 steps or, one time in ten, `longest`. `success_rate` is the share of right answers."""

    def __init__(self, longest=200):
        self.longest = longest

    def starters(self):
        self.length, self.right = self.longest if self.random.random() < 0.1 else 2, 0.0
        return super().starters()

    def pay(self, agent, actions):
        reward = super().pay(agent, actions)
        self.right += reward
        return reward

    def inform(self, agent):
        return {"success_rate": self.right / (2 * self.time)} if self.time else {}


class Constant(Toy):
    """Three agents are paid 2 at each of 5 steps: 10 per agent and 30 for the team."""

    possible_agents = ("a", "b", "c")
    length = 5

    def pay(self, agent, actions):
        return 2.0


class Sacrifice(Toy):
    """`a` answers at the first step and then stops. Two steps later all are paid 1 if it was right.

    `how`: it stays as "inactive", or "leaves" `agents` and is paid all the same.
    """

    length = 3

    def __init__(self, how="inactive"):
        self.leaves = how == "leaves"

    def inform(self, agent):
        return {"active": agent != "a" or self.time == 0}

    def pay(self, agent, actions):
        if self.time == 0:
            self.won = super().pay("a", actions)
        return self.won if self.time == self.length - 1 else 0.0

    def step(self, actions):
        observations, rewards, terminations, truncations, infos = super().step(actions)
        if self.leaves and self.time == 1:
            terminations["a"], self.agents = True, ["b"]
        rewards["a"] = rewards["b"]
        return observations, rewards, terminations, truncations, infos


class Weather(Toy):
    """A windfall of -5 or 5 that only `state()` shows is added to each reward. Its mean is 0."""

    state_space = Box(-5, 5, (1,), np.float32)

    def draw(self):
        super().draw()
        self.windfall = self.random.choice((-5.0, 5.0))

    def state(self):
        return np.float32([self.windfall])

    def pay(self, agent, actions):
        self.right = super().pay(agent, actions)
        return self.right + self.windfall

    def inform(self, agent):
        return {"success_rate": self.right} if self.time else {}


class CashOut(Toy):
    """Playing 0 pays 2 and terminates. Playing 1 pays 1 and ends as `ending` says; `success_rate` counts it.

    So 1 is better only if a truncation is valued by what would have followed.
    """

    possible_agents = ("a",)

    def __init__(self, ending="truncated"):
        self.cuts = ending == "truncated"

    def action_space(self, agent):
        return Discrete(2)

    def step(self, actions):
        self.agents, stays = [], bool(actions["a"])
        cut = stays and self.cuts
        return (
            {"a": self.observe("a")},
            {"a": 2 - stays},
            {"a": not cut},
            {"a": cut},
            {"a": {"success": stays}},
        )


class Litter(Toy):
    """`c` is never there, and its observation and reward are `garbage`."""

    possible_agents = ("a", "b", "c")

    def __init__(self, garbage):
        self.garbage = garbage

    def observe(self, agent):
        return BLANK + self.garbage if agent == "c" else super().observe(agent)

    def pay(self, agent, actions):
        return self.garbage if agent == "c" else super().pay(agent, actions)

    def inform(self, agent):
        return {"vacant": agent == "c"}


class Faulty(Toy):
    """Five steps. At step 3, agent `b` suffers the given fault."""

    length = 5

    def __init__(self, fault):
        self.fault, self.episodes = fault, 0

    def starters(self):
        self.episodes += 1
        return super().starters()

    def strikes(self, fault, agent="b"):
        return self.fault == fault and agent == "b" and self.time == 3

    def observe(self, agent):
        if self.strikes("nan", agent):
            return BLANK + np.nan
        if self.strikes("shape", agent):
            return np.zeros(5, np.float32)
        if self.strikes("dtype", agent):
            return BLANK.astype(np.float64)
        if self.strikes("bounds", agent):
            return BLANK + 7
        if self.strikes("remembers", agent):
            return BLANK + 1 / self.episodes
        if self.strikes("unseeded", agent):
            return np.random.default_rng().random(4, np.float32)
        return super().observe(agent)

    def inform(self, agent):
        return {"action_mask": np.zeros(4, np.int8)} if self.strikes("mask", agent) else {}

    def step(self, actions):
        observations, rewards, terminations, truncations, infos = super().step(actions)
        if self.strikes("raises"):
            raise ZeroDivisionError("the game's own bug")
        if self.strikes("reward"):
            rewards["b"] = float("inf")
        if self.strikes("missing"):
            del observations["b"]
        if self.strikes("stranger"):
            self.agents = [*self.agents, "c"]
        if self.strikes("vanishes"):
            self.agents = ["a"]
        if self.strikes("lingers"):
            terminations["b"] = True
        if self.strikes("old_api"):
            return observations, rewards, terminations, infos
        return observations, rewards, terminations, truncations, infos
