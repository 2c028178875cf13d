"""SOAP as a torch optimiser, since a stage may train only a part of a model, in any memory layout."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ..rl.optimiser import BETAS, EPSILON
from ..rl.peers import Peers
from ..rl.soap import Turn

REFRESH_STEPS = 16  # between new bases; the first come after every step


class Soap(torch.optim.Optimizer):
    def __init__(
        self, parameters: Iterable[Tensor], momentum: float, weight_decay: float, learners: int
    ) -> None:
        super().__init__(parameters, {"lr": 0.0})
        self.betas, self.weight_decay = (momentum, BETAS["soap"][1]), weight_decay
        self.peers = Peers(learners)
        self.turns: dict[Tensor, Turn] = {}

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        (group,) = self.param_groups
        for parameter in group["params"]:
            direction = self._direction(parameter).view(parameter.shape)
            parameter.mul_(1 - group["lr"] * self.weight_decay).sub_(direction, alpha=group["lr"])

    def _direction(self, parameter: Tensor) -> Tensor:
        assert parameter.grad is not None
        turn = self.turns.get(parameter) or self._start(parameter)
        state, gradient, (beta1, beta2) = self.state[parameter], parameter.grad.flatten().clone(), self.betas
        step, mean, square = int(state["step"].add_(1)), state["mean"], state["square"]
        turn.observe(gradient)
        if step < REFRESH_STEPS or step % REFRESH_STEPS == 0:
            turn.refresh(mean, self.peers.broadcast)
        turn.apply(gradient)
        mean.lerp_(gradient, 1 - beta1)
        square.lerp_(gradient.square(), 1 - beta2)
        direction = mean / (square / (1 - beta2**step)).sqrt_().add_(EPSILON).mul_(1 - beta1**step)
        turn.apply(direction, back=True)
        return direction

    def _start(self, parameter: Tensor) -> Turn:
        """Every statistic lies in `state`, where those of a checkpoint may be waiting."""
        state, rows = self.state[parameter], len(parameter) if parameter.ndim else 1
        turn = self.turns[parameter] = Turn(parameter.detach().reshape(rows, -1), slice(None))
        state.setdefault("step", torch.tensor(0))
        for moment in ("mean", "square"):
            state.setdefault(moment, parameter.new_zeros(parameter.numel()))
        for name, side in turn.sides.items():
            side.basis = state.setdefault(f"{name}_basis", side.basis)
            side.covariance = state.setdefault(f"{name}_covariance", side.covariance)
        return turn
