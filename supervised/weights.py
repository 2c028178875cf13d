"""A task's model, built from a seed or from saved weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from ..experiment.errors import InputError
from ..pettingzoo_envs.team_env import Arrays
from ..rl.placement import MAX_THREADS, usable_cores
from ..rl.threads import keep_freed_memory, torch_threads
from ..rl.weights import get_weights, misfits, set_weights
from .task import Task, seed_batch

WEIGHTS, ORDER, NOISE = range(3)  # the uses of a run's seed


def seed_for(task: Task[Any], use: int, *numbers: int) -> int:
    return int(np.random.SeedSequence([use, task.config.seed, *numbers]).generate_state(1)[0])


def build_model(task: Task[Any], stage: int, weights: Arrays | None = None, origin: str = "") -> nn.Module:
    """The model of a stage, on the task's device. `origin` says in a message where `weights` come from."""
    with torch.random.fork_rng(devices=[]):
        seed_batch(torch.device("cpu"), 0, seed_for(task, WEIGHTS, stage))
        model = task.build_model(task.stages()[stage])
    if weights is not None:
        if unfit := misfits(get_weights(model), weights):
            raise InputError(
                f"The weights of {origin} do not fit the model: {next(iter(unfit.values()))}. "
                "The model's settings must be those that it was trained with."
            )
        set_weights(model, weights)
    return model.to(task.device)


@contextmanager
def using_torch(task: Task[Any], threads: int | None = None) -> Iterator[None]:
    """Torch with the run's threads. The caller's threads and random state are put back afterwards."""
    keep_freed_memory()
    wanted: int = threads or task.config.resources.cpus or min(torch.get_num_threads(), MAX_THREADS)
    devices = [task.device.index or 0] if task.device.type == "cuda" else []
    with torch_threads(min(wanted, usable_cores())), torch.random.fork_rng(devices):
        yield
