"""Adam on one flat vector that holds all of a module's parameters.

`torch.optim` would add a second of imports to every start, and a loop over tensors to every step.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ..pettingzoo_envs.team_env import Arrays

BETAS = {"adam": (0.9, 0.999), "rmsprop": (0.0, 0.97)}  # RMSProp is Adam with no momentum
EPSILON = 1e-8


class FlatAdam:
    def __init__(self, module: nn.Module, betas: tuple[float, float] = BETAS["adam"]) -> None:
        self.betas = betas
        self.weights = nn.utils.parameters_to_vector(module.parameters()).detach()
        nn.utils.vector_to_parameters(self.weights, module.parameters())  # they become views of the vector
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.steps = 0
        self._sizes = {name: parameter.numel() for name, parameter in module.named_parameters()}

    def step(self, gradient: Tensor, lr: float, max_norm: float) -> None:
        gradient = gradient * (max_norm / gradient.norm()).clamp(max=1)
        beta1, beta2 = self.betas
        self.steps += 1
        self.mean.lerp_(gradient, 1 - beta1)
        self.square.lerp_(gradient.square(), 1 - beta2)
        scale = (self.square / (1 - beta2**self.steps)).sqrt_().add_(EPSILON)
        self.weights.addcdiv_(self.mean, scale, value=-lr / (1 - beta1**self.steps))

    def get_state(self) -> Arrays:
        moments = {name: tensor.to("cpu", copy=True).numpy() for name, tensor in self._moments().items()}
        return moments | {"steps": np.array([self.steps])}

    def set_state(self, state: Arrays) -> None:
        for name, tensor in self._moments().items():
            tensor.copy_(torch.tensor(state[name]))
        self.steps = int(state["steps"][0])

    def _moments(self) -> dict[str, Tensor]:
        """Views by parameter, so that a checkpoint does not depend on the order of the layers."""
        return {
            f"{moment}/{name}": part
            for moment, vector in (("mean", self.mean), ("square", self.square))
            for name, part in zip(self._sizes, vector.split(list(self._sizes.values())), strict=True)
        }
