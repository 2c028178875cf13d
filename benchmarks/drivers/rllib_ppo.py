"""Stock RLlib PPO with one shared policy on a PettingZoo game, through RLlib's own wrapper and connectors."""

from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Dict
from meter import Meter, read_job
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune.registry import register_env

from huddle.experiment.local_ray import ray_session
from huddle.pettingzoo_envs.loading import make_parallel_env


class Junction(ParallelPettingZooEnv):
    """The glue that RLlib needs for the junction.

    Its default model has no encoder for MultiBinary, so the bits come as a float Box. Its wrapper misses the
    end of an episode in which some agents terminate and the rest are truncated.
    """

    def __init__(self, game: Any) -> None:
        super().__init__(game)
        box = Box(0, 1, game.observation_space(game.possible_agents[0]).shape, np.float32)
        self.observation_space = Dict(dict.fromkeys(game.possible_agents, box))

    def reset(self, **arguments: Any) -> Any:
        return self._as_floats(*super().reset(**arguments))

    def step(self, action_dict: Any) -> Any:
        observations, rewards, terminated, truncated, infos = super().step(action_dict)
        truncated["__all__"] = not self.par_env.agents
        return self._as_floats(observations, rewards, terminated, truncated, infos)

    def _as_floats(self, observations: Any, *rest: Any) -> tuple:
        return {agent: bits.astype(np.float32) for agent, bits in observations.items()}, *rest


def ppo_config(settings: SimpleNamespace, agents: int) -> PPOConfig:
    return (
        PPOConfig()
        .environment("game", disable_env_checking=True)
        .env_runners(num_env_runners=settings.runners, num_envs_per_env_runner=settings.games)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(
            model_config=DefaultModelConfig(
                fcnet_hiddens=settings.layers,
                fcnet_activation="tanh",
                vf_share_layers=not settings.separate_critic,
            )
        )
        .training(
            train_batch_size_per_learner=settings.batch,
            minibatch_size=settings.minibatch * agents,  # RLlib counts a minibatch in agent steps
            num_epochs=settings.epochs,
            use_kl_loss=False,
        )
        .debugging(log_level="ERROR", log_sys_usage=False)
        .experimental(_validate_config=False)  # its check compares those agent steps with env steps
    )


def main() -> None:
    job = read_job()
    meter, settings = Meter(job), SimpleNamespace(**job["settings"])

    def game(_: Any = None) -> ParallelPettingZooEnv:
        env = make_parallel_env(settings.game, settings.arguments)
        return Junction(env) if settings.game == "traffic_junction" else ParallelPettingZooEnv(env)

    agents = len(game().par_env.possible_agents)
    with ray_session():
        register_env("game", game)
        algorithm = ppo_config(settings, agents).build_algo()
        torch.set_num_threads(settings.threads)
        while True:
            steps = int(algorithm.train()["num_env_steps_sampled_lifetime"])
            if not steps:  # RLlib hides a failing runner behind an empty iteration
                raise RuntimeError("RLlib sampled nothing. Set runners to 0 to see why.")
            if meter.iteration(steps, steps * agents):
                break
        algorithm.stop()
    meter.finish(versions={name: version(name) for name in ("ray", "torch")})


if __name__ == "__main__":
    main()
