"""Gaussian noise on a team's observations: for stability training, and to score a team under noise."""

import numpy as np
import torch

from ..models.team import Columns
from ..models.team_module import TeamModule
from .actor import acting
from .fast_call import FastCall


def noisy_observations(
    module: TeamModule, columns: Columns, deviation: float, random: np.random.Generator
) -> Columns:
    """The observation columns, as floats. Noise is in units of each feature's spread, which is 1 for bits."""
    noisy = {}
    for name in sorted(name for name in columns if name.startswith("observation/")):
        clean = columns[name]
        noise = torch.from_numpy(random.standard_normal(clean.shape, np.float32)).to(clean.device)
        spread = module.normalised[name].std if name in module.normalised else 1.0
        noisy[name] = clean.float() + deviation * spread * noise
    return noisy


def noisy_acting_call(module: TeamModule, deviation: float, random: np.random.Generator) -> FastCall:
    def acting_under_noise(module: TeamModule, columns: Columns) -> Columns:
        return acting(module, columns | noisy_observations(module, columns, deviation, random))

    return FastCall(module, acting_under_noise)
