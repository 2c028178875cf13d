"""CommNet under RLlib's own PPO. Run: python examples/stock_rllib.py [GAME] [ITERATIONS]"""

import sys

from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from huddle.experiment.config import ResourcesConfig
from huddle.experiment.local_ray import ray_session
from huddle.models.stock import StockCommNet
from huddle.pettingzoo_envs.joint import JointTeamEnv


def main(game: str = "simple_spread", iterations: str = "30") -> None:
    config = (
        PPOConfig()
        .environment(JointTeamEnv, env_config={"name": game})
        .rl_module(rl_module_spec=RLModuleSpec(StockCommNet, model_config={"width": 64, "exchanges": 1}))
        .env_runners(num_env_runners=0, num_envs_per_env_runner=8)
        .training(train_batch_size_per_learner=512, minibatch_size=128, num_epochs=4, lr=3e-3, gamma=0.9)
        .debugging(seed=0)
    )
    with ray_session(ResourcesConfig()):  # or your own ray.init(); this one contacts nothing outside
        algorithm = config.build_algo()
        for _ in range(int(iterations)):
            print(f"return per agent: {algorithm.train()['env_runners']['episode_return_mean']:.3f}")
        algorithm.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
