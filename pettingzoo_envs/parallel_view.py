"""A batch of one game, seen as a PettingZoo parallel environment."""

from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv

from ..experiment.errors import InputError, unknown_name
from .batched_game import BatchedGame
from .drawing import FPS
from .team_env import Arrays, Outcome

ByAgent = dict[str, Any]


class ParallelView(ParallelEnv):
    """Every slot stays in `agents` until the episode ends; its info says whether it is `active`.

    An inactive slot needs no action. Infos also hold `talks`, `vacant` (not `alive`) and `first`,
    `position` where the game has positions, and the game's metrics at the last step.
    """

    def __init__(self, game: BatchedGame, render_mode: str | None = None) -> None:
        name = type(game).__module__.rpartition(".")[2]
        modes = ["rgb_array"] if game.can_be_drawn else []
        if render_mode is not None and render_mode not in modes:
            allowed = "'rgb_array' or None" if modes else "None, since its class defines no picture()"
            raise InputError(f"The render_mode of {name} must be {allowed}, not {render_mode!r}.")
        self.game = game
        self.metadata = {"name": name, "render_modes": modes, "render_fps": FPS, "is_parallelizable": True}
        self.render_mode = render_mode
        self.possible_agents = list(game.spec.agents)
        self.agents = []
        self._has_begun = False
        (self._kind,) = game.spec.kinds
        self._options = np.array(self._kind.discrete_actions, np.uint64)
        self.observation_spaces = dict.fromkeys(self.possible_agents, self._kind.observation_space)
        # One each, so that seeding one agent's space leaves the others' samples alone.
        self.action_spaces = {agent: deepcopy(self._kind.action_space) for agent in self.possible_agents}
        if game.spec.tasks:
            self.possible_tasks, self.held_out_tasks = list(game.spec.tasks), list(game.spec.held_out_tasks)
        if game.spec.state_size:
            self.state_space = Box(-np.inf, np.inf, (game.spec.state_size,), np.float32)

    def observation_space(self, agent: str) -> Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
                raise InputError(f"The seed must be a whole number from 0 to 2**64 - 1, not {seed!r}.")
            self.game.seed(np.array([seed], np.uint64))
        self.game.reset(np.ones(1, bool))
        self.agents, self._has_begun = self.possible_agents.copy(), True
        return self.observe()

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents:
            raise InputError("No episode is running: call reset() before step().")
        outcome = self.game.step({self._kind.name: self._encode(actions)})
        observations, infos = self.observe()
        rewards = self._by_agent(outcome.rewards[0].tolist())
        if not outcome.done[0]:
            going_on = dict.fromkeys(self.possible_agents, False)
            return observations, rewards, going_on, going_on.copy(), infos

        self.agents = []
        metrics = {name: float(values[0]) for name, values in outcome.metrics.items()}
        for info in infos.values():
            info.update(metrics)
        cut = self._cut_short(outcome)
        return observations, rewards, self._by_agent((~cut).tolist()), self._by_agent(cut.tolist()), infos

    def state(self) -> np.ndarray:
        state = self.game.view().state
        if state is None:
            raise NotImplementedError(f"{self.metadata['name']} has no global state.")
        return state[0].copy()

    def render(self) -> np.ndarray | None:
        """uint8 [H, W, 3], or None without a render mode."""
        if self.render_mode is None:
            return None
        if not self._has_begun:
            raise InputError("There is nothing to draw yet: call reset() before render().")
        return self.game.picture()

    def _by_agent(self, values: Any) -> ByAgent:
        return dict(zip(self.possible_agents, values, strict=False))

    def _cut_short(self, outcome: Outcome) -> np.ndarray:
        """bool [N]: truncated rather than terminated. An empty slot ends as the episode does."""
        timed_out = self.game.batch.steps[0] == self.game.spec.max_steps
        return ~outcome.terminated[0] & (timed_out or outcome.truncated.any())

    def observe(self) -> tuple[ByAgent, ByAgent]:
        view = self.game.view()
        observations = self.game.batch.observations[0].astype(self._kind.observation_space.dtype)
        flags = (mask[0].tolist() for mask in (view.acts, view.talks, view.alive, view.first))
        infos = [
            {"active": active, "talks": talks, "vacant": not alive, "first": first}
            for active, talks, alive, first in zip(*flags, strict=True)
        ]
        masks = view.action_masks and view.action_masks[self._kind.name].astype(np.int8)
        for key, values in (("position", view.positions), ("action_mask", masks), ("task", view.task)):
            if isinstance(values, np.ndarray):
                for info, value in zip(infos, values[0].copy(), strict=True):
                    info[key] = value
        return self._by_agent(observations), self._by_agent(infos)

    def _encode(self, actions: ByAgent) -> Arrays:
        """PettingZoo's actions as `TeamEnv.step` takes them."""
        if not isinstance(actions, dict):
            raise InputError(f"step() takes a dict from agent to action, not a {type(actions).__name__}.")
        if not actions.keys() <= self.action_spaces.keys():
            stranger = next(agent for agent in actions if agent not in self.action_spaces)
            raise unknown_name("agent", stranger, self.possible_agents[:20])
        slots = self.game.batch.acts[0].nonzero()[0]
        acting = [self.possible_agents[slot] for slot in slots.tolist()]
        discrete = len(self._options)
        width = discrete or self._kind.continuous_actions
        encoded = np.zeros((1, len(self.possible_agents), width), np.int64 if discrete else np.float32)
        if acting:
            rows = self._rows([actions.get(agent) for agent in acting])
            if rows is None:
                agent = next((agent for agent in acting if self._rows([actions.get(agent)]) is None), None)
                if agent is None:  # each is sound, but they come in several forms
                    rows = np.concatenate([self._rows([actions[agent]]) for agent in acting])  # type: ignore
                else:
                    given = f"got {actions[agent]!r}" if agent in actions else "none was given"
                    raise InputError(f"{agent} needs an action in {self._kind.action_space}, but {given}.")
            encoded[0, slots] = rows
        return {"discrete" if discrete else "continuous": encoded}

    def _rows(self, actions: list[Any]) -> np.ndarray | None:
        """[agents, K or C], or None if an action is not of the space. The game clips continuous ones."""
        space = self._kind.action_space
        try:
            rows = np.array(actions).reshape(
                len(actions), len(self._options) or self._kind.continuous_actions
            )
        except ValueError:
            return None
        if not isinstance(space, Box):
            # As unsigned numbers, negative actions are too large.
            return (
                rows if rows.dtype.kind in "iub" and (rows.astype(np.uint64) < self._options).all() else None
            )
        if rows.dtype.kind not in "iuf" or not np.isfinite(rows).all():
            return None
        return 2 * (rows - space.low.ravel()) / (space.high - space.low).ravel() - 1
