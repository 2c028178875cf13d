"""Processor time of a training step of the generative model, with agents batched and with a loop over them.

    python benchmarks/batched_agents.py [basketball] [data=FILE key=value ...]

Only the variational RNNs run in the loop. Features and the macro-policy stay batched, which favours the loop.
"""

import copy
import statistics
import sys
import time
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from huddle.models.generative.vrnn import VRNN, Gaussian, Memory
from huddle.supervised.config import load_config
from huddle.supervised.generation.task import GenerationTask
from huddle.supervised.task import Step
from huddle.supervised.updates import Updater
from huddle.supervised.weights import build_model, using_torch

REPEATS = 15


class OneByOne(nn.Module):
    """The same network with shared weights, run for each agent in turn."""

    def __init__(self, vrnn: VRNN) -> None:
        super().__init__()
        self.vrnn, self.latent = vrnn, vrnn.latent

    def forward(self, *inputs: Any) -> tuple[Gaussian, Tensor, None]:
        *series, memory, noise = inputs
        outputs = []
        for agent in range(noise.shape[2]):
            own = slice(agent, agent + 1)
            own_memory: Memory = [layer[:, own] for layer in memory]
            decoded, divergence, _ = self.vrnn(*(x[:, :, own] for x in series), own_memory, noise[:, :, own])
            outputs.append((*decoded, divergence))
        mean, std, divergence = (torch.cat(parts, 2) for parts in zip(*outputs, strict=True))
        return Gaussian(mean, std), divergence, None


def main(preset: str = "basketball", *overrides: str) -> None:
    task = GenerationTask(load_config(preset, overrides))  # pyright: ignore[reportArgumentType]
    size, stage = task.config.optim.batch, task.stages()[0]
    batch = task.fetch(task.splits.train, np.arange(size))
    batched = build_model(task, 0)
    looped = copy.deepcopy(batched)
    looped.vrnn = OneByOne(looped.vrnn)  # pyright: ignore[reportArgumentType]
    updaters = {"batched": Updater(task, batched, stage, 1), "looped": Updater(task, looped, stage, 1)}
    seconds, losses = {name: [] for name in updaters}, {}
    with using_torch(task, 1):
        for repeat in range(REPEATS + 1):
            for name, updater in updaters.items():
                step = Step(
                    stage, 0, True, torch.Generator().manual_seed(repeat), size, slice(0, size), task.device
                )
                start = time.process_time()
                total, weight = (updater.update(batch, step, 1e-4) or {})["loss"]
                seconds[name].append(time.process_time() - start)
                losses[name] = total / weight
    median = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    for name in updaters:
        print(f"{name}: {1000 * median[name]:.0f} ms an update, last loss {losses[name]:.4f}")
    print(f"Batched agents are {median['looped'] / median['batched']:.2f} times as fast.")


if __name__ == "__main__":
    main(*sys.argv[1:])
