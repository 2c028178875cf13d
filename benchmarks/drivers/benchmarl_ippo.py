"""BenchMARL's IPPO on VMAS's simple_spread: discrete actions, 25 steps, 64x64 actor and critic."""

import contextlib
import tempfile
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

import torch
from benchmarl.algorithms import IppoConfig
from benchmarl.environments import VmasTask
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from meter import Meter, read_job

AGENTS = 3


class Measured(Exception):
    """A callback's only way to end an experiment."""


class Timing(Callback):
    def on_train_end(self, training_td: Any, group: str) -> None:
        frames = self.experiment.total_frames  # a frame is an env step
        if METER.iteration(frames, frames * AGENTS):
            raise Measured


def experiment_config(settings: SimpleNamespace, folder: str) -> ExperimentConfig:
    config = ExperimentConfig.get_from_yaml()
    config.prefer_continuous_actions = False
    config.on_policy_n_envs_per_worker = settings.games
    config.on_policy_collected_frames_per_batch = settings.games * settings.rollout
    config.on_policy_minibatch_size = settings.minibatch
    config.on_policy_n_minibatch_iters = settings.epochs
    config.max_n_frames = 10**9
    config.evaluation = config.render = config.create_json = False
    config.loggers = []
    config.save_folder = folder
    return config


if __name__ == "__main__":
    JOB = read_job()
    METER = Meter(JOB)
    settings = SimpleNamespace(**JOB["settings"])
    torch.set_num_threads(settings.threads)
    task = VmasTask.SIMPLE_SPREAD.get_from_yaml()
    task.config.update(max_steps=25, n_agents=AGENTS)
    network = MlpConfig(num_cells=[64, 64], activation_class=torch.nn.Tanh, layer_class=torch.nn.Linear)
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(Measured):
        Experiment(
            task=task,
            algorithm_config=IppoConfig.get_from_yaml(),
            model_config=network,
            critic_model_config=network,
            seed=JOB.get("seed", 0),
            config=experiment_config(settings, folder),
            callbacks=[Timing()],
        ).run()
    METER.finish(versions={name: version(name) for name in ("benchmarl", "vmas", "torchrl", "torch")})
