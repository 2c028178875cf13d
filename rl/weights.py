"""A module's weights as arrays. Imports no Ray."""

import torch
from torch import nn

from ..pettingzoo_envs.team_env import Arrays


def get_weights(module: nn.Module) -> Arrays:
    return {name: tensor.to("cpu", copy=True).numpy() for name, tensor in module.state_dict().items()}


def set_weights(module: nn.Module, weights: Arrays) -> None:
    for name, tensor in module.state_dict().items():
        tensor.copy_(torch.tensor(weights[name]))


def misfits(own: Arrays, saved: Arrays) -> dict[str, str]:
    """The weights that only one side has, or that differ in shape, each with its difference in words."""
    here, there = ({name: array.shape for name, array in side.items()} for side in (own, saved))
    return {
        name: f"{name} is {there.get(name, 'absent')} there and {here.get(name, 'absent')} here"
        for name in sorted(here | there)
        if here.get(name) != there.get(name)
    }
