"""Dense layers, shared by a team or with weights of each agent's own."""

import math

import torch
from torch import Tensor, nn

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}
NARROW = 16  # outputs; fewer fill no vector register, so they are laid out with the agents side by side


class Dense(nn.Module):
    """An affine map of the last axis, initialised orthogonally.

    With `copies`, the second-last axis holds that many agents, and each has its own weights.
    """

    def __init__(self, inputs: int, outputs: int, copies: int | None = None, gain: float = 1.0) -> None:
        super().__init__()
        weights = [nn.init.orthogonal_(torch.empty(outputs, inputs), gain) for _ in range(copies or 1)]  # pyright: ignore[reportArgumentType]
        self.weight = nn.Parameter(torch.stack(weights) if copies else weights[0])
        self.bias = nn.Parameter(torch.zeros(self.weight.shape[:-1]))

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.ndim == 3:
            y = torch.einsum("...ni,noi->...no", x, self.weight)
        elif len(self.weight) < NARROW:
            y = (self.weight @ x.flatten(0, -2).T).T.unflatten(0, x.shape[:-1])
        else:
            y = nn.functional.linear(x, self.weight)
        return y + self.bias.to(y.dtype)  # apart from the product, the compiler fuses it with what follows


def one_hot(index: Tensor, size: int) -> Tensor:
    """[...] -> bool [..., size]. An index out of range gives all False."""
    return index.unsqueeze(-1) == torch.arange(size, device=index.device)


def mlp(inputs: int, width: int, layers: int, activation: str, copies: int | None = None) -> nn.Sequential:
    """`layers` dense layers of `width`, each followed by the activation."""
    parts: list[nn.Module] = []
    for layer in range(layers):
        parts += [Dense(width if layer else inputs, width, copies, math.sqrt(2)), ACTIVATIONS[activation]()]
    return nn.Sequential(*parts)
