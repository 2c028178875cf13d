"""Adam on one flat vector that holds all of a module's parameters.

`torch.optim` would add a second of imports to every start, and a loop over tensors to every step.
"""

from itertools import accumulate

import numpy as np
import torch
from torch import Tensor, nn

from ..pettingzoo_envs.team_env import Arrays

BETAS = {"adam": (0.9, 0.999), "soap": (0.9, 0.99), "rmsprop": (0.0, 0.97)}  # RMSProp: Adam with no momentum
EPSILON = 1e-8


class FlatAdam:
    def __init__(self, module: nn.Module, betas: tuple[float, float] = BETAS["adam"]) -> None:
        self.betas = betas
        self.weights = nn.utils.parameters_to_vector(module.parameters()).detach()
        nn.utils.vector_to_parameters(self.weights, module.parameters())  # they become views of the vector
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.steps = 0
        sizes = {name: parameter.numel() for name, parameter in module.named_parameters()}
        ends = accumulate(sizes.values())
        self.spans = {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}

    def step(self, gradient: Tensor, lr: float, max_norm: float) -> None:
        self.move(gradient * (max_norm / gradient.norm()).clamp(max=1), lr)

    def move(self, gradient: Tensor, lr: float) -> None:
        scale, correction = self.track(gradient)
        self.weights.addcdiv_(self.mean, scale, value=-lr / correction)

    def track(self, gradient: Tensor) -> tuple[Tensor, float]:
        """Update the moments. Returns what to divide `mean` by: its scale, and its correction for bias."""
        beta1, beta2 = self.betas
        self.steps += 1
        self.mean.lerp_(gradient, 1 - beta1)
        self.square.lerp_(gradient.square(), 1 - beta2)
        return (self.square / (1 - beta2**self.steps)).sqrt_().add_(EPSILON), 1 - beta1**self.steps

    def get_state(self) -> Arrays:
        state = {name: tensor.to("cpu", copy=True).numpy() for name, tensor in self.statistics().items()}
        return state | {"steps": np.array([self.steps])}

    def set_state(self, state: Arrays) -> None:
        """SOAP keeps its moments in other bases than Adam, so a change between the two starts afresh."""
        own = self.statistics()
        if {name.partition("/")[0] for name in state} - {"steps"} != {name.partition("/")[0] for name in own}:
            return
        for name, tensor in own.items():
            tensor.copy_(torch.tensor(state[name]))
        self.steps = int(state["steps"][0])

    def statistics(self) -> dict[str, Tensor]:
        """Views by parameter, so that a checkpoint does not depend on the order of the layers."""
        return {
            f"{moment}/{name}": vector[span]
            for moment, vector in (("mean", self.mean), ("square", self.square))
            for name, span in self.spans.items()
        }
