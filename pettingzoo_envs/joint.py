"""A whole team as one Gymnasium agent, for RLlib's own algorithms."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..experiment.errors import InputError
from .loading import make_team_env


class JointTeamEnv(gymnasium.Env):
    """`config` is as Huddle's `env` section. The action is every agent's, and the reward is their mean."""

    def __init__(self, config: dict[str, Any]) -> None:
        arguments = dict(config)
        name, wrappers = arguments.pop("name"), arguments.pop("wrappers", ())
        self.game = make_team_env(name, arguments, 1, wrappers)
        self.kind, *others = self.game.spec.kinds
        shapes = [shape for shape, _ in self.kind.observation_parts.values()]
        has_one_action = len(self.kind.discrete_actions) == 1 and not self.kind.continuous_actions
        if others or not has_one_action or any(len(shape) > 1 for shape in shapes):
            raise InputError(
                f"JointTeamEnv needs like agents, each with one Discrete action and no image. {name} has "
                "others, which `huddle train` takes."
            )
        slots = len(self.kind.slots)
        observations = spaces.Box(-np.inf, np.inf, (slots, sum(size for (size,) in shapes)))
        self.observation_space = spaces.Dict(observations=observations, active=spaces.MultiBinary(slots))
        self.action_space = spaces.MultiDiscrete(list(self.kind.discrete_actions) * slots)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.game.seed(self.np_random.integers(2**63, size=1, dtype=np.uint64))
        self.game.reset(np.ones(1, bool))
        return self._observation(), {}

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict]:
        outcome = self.game.step(
            {self.kind.name: {"discrete": np.asarray(action, np.int64).reshape(1, -1, 1)}}
        )
        done, truncated = bool(outcome.done[0]), bool(outcome.truncated.any())
        reward = float(outcome.rewards.mean())
        return self._observation(), reward, done and not truncated, done and truncated, {}

    def close(self) -> None:
        self.game.close()

    def _observation(self) -> dict[str, np.ndarray]:
        view = self.game.view()
        if view.action_masks and not view.action_masks[self.kind.name][view.acts].all():
            raise InputError("This game masks actions, which JointTeamEnv cannot honour. Use `huddle train`.")
        parts = [part[0] for part in view.observations[self.kind.name].values()]  # each [N, D]
        return {
            "observations": np.concatenate(parts, 1, dtype=np.float32),
            "active": view.acts[0].astype(np.int8),
        }
