"""Rollouts of a batch, a few windows at a time."""

import torch
from torch import Tensor

from ...experiment.errors import InputError
from ...models.generative.model import TrajectoryModel
from ...models.generative.records import Plays

ROWS = 4096  # agents that step together. More fall out of the processor's cache
GPU_ROWS = 1 << 17
MAX_PAIRS = 50_000_000  # of agents, over all rollouts of one window


def roll_out(
    model: TrajectoryModel,
    burn_in: Plays,
    frames: int,
    generator: torch.Generator,
    rollouts: int,
    given: Tensor | None = None,
    temperature: float = 1.0,
) -> tuple[Tensor, Tensor]:
    """As `TrajectoryModel.generate`, in bounded memory."""
    windows, _, agents, _ = burn_in.xy.shape
    if rollouts * agents**2 > MAX_PAIRS:
        raise InputError(
            f"{rollouts:,} rollouts of {agents:,} agents are too many at once. "
            f"Set forecast.rollouts={MAX_PAIRS // agents**2} or less."
        )
    rows = GPU_ROWS if burn_in.xy.is_cuda else ROWS
    size = max(1, min(rows // (rollouts * agents), MAX_PAIRS // (rollouts * agents**2)))
    parts = []
    for start in range(0, windows, size):
        some = slice(start, start + size)
        part, wanted = Plays(*(each[some] for each in burn_in)), None if given is None else given[some]
        parts.append(model.generate(part, frames, generator, rollouts, wanted, temperature))
    xy, goals = (torch.cat(each, 1) for each in zip(*parts, strict=True))
    return xy, goals
