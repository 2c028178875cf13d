"""SOAP (Vyas et al., 2024): Adam, with each weight matrix in the eigenbases of its gradient's covariances.

A team's inputs and messages are strongly correlated, which slows Adam. Its matrices are small, so turning
them costs little beside the gradient.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .optimiser import BETAS, FlatAdam

COVARIANCE_DECAY = 0.98
REFRESH_STEPS = 32  # between new bases; the first come sooner, after steps 1, 2, 4...
WARM_UP_STEPS = 16
LONGEST_SIDE = 512  # a longer side of a matrix is not turned


@dataclass
class Side:
    """The rows or the columns of one matrix."""

    covariance: Tensor  # [size, size]
    basis: Tensor  # [size, size], with an eigenvector in each column


class Turn:
    """The bases of one weight matrix, which lies at `span` of the flat vector."""

    def __init__(self, weight: Tensor, span: slice) -> None:
        self.shape, self.span = weight.shape, span
        self.sides = {
            name: Side(weight.new_zeros(size, size), torch.eye(size, device=weight.device))
            for name, size in zip(("rows", "columns"), weight.shape, strict=True)
            if 1 < size <= LONGEST_SIDE
        }

    def apply(self, vector: Tensor, *, back: bool = False) -> None:
        """Into the bases, or back out of them, in place."""
        matrix = turned = vector[self.span].view(self.shape)
        if rows := self.sides.get("rows"):
            turned = (rows.basis if back else rows.basis.T) @ turned
        if columns := self.sides.get("columns"):
            turned = turned @ (columns.basis.T if back else columns.basis)
        matrix.copy_(turned)

    def observe(self, gradient: Tensor) -> None:
        matrix = gradient[self.span].view(self.shape)
        for name, side in self.sides.items():
            samples = matrix if name == "rows" else matrix.T
            side.covariance.addmm_(samples, samples.T, beta=COVARIANCE_DECAY)

    def refresh(self, mean: Tensor, broadcast: Callable[[Tensor], object]) -> None:
        """New bases, into which Adam's `mean` moves. Its squares stay, as eigenvectors keep their order."""
        self.apply(mean, back=True)
        for side in self.sides.values():
            # A gradient that is not finite is reported by the run, with more sense than eigh would.
            scaled = (side.covariance / side.covariance.trace()).nan_to_num(0, 0, 0)
            scaled.diagonal().add_(1e-7)
            side.basis.copy_(torch.linalg.eigh(scaled).eigenvectors)
            broadcast(side.basis)  # equal eigenvalues leave a choice, which all learners must make alike
        self.apply(mean)


class Soap(FlatAdam):
    """`broadcast` overwrites a tensor with that of the first learner."""

    def __init__(self, module: nn.Module, broadcast: Callable[[Tensor], object]) -> None:
        super().__init__(module, BETAS["soap"])
        self.broadcast = broadcast
        self.turns = {
            name: Turn(weight.detach(), self.spans[name])
            for name, weight in module.named_parameters()
            if weight.ndim == 2
        }

    def move(self, gradient: Tensor, lr: float) -> None:
        steps, turns = self.steps, self.turns.values()
        is_due = steps % REFRESH_STEPS == 0 if steps >= REFRESH_STEPS else steps.bit_count() == 1
        for turn in turns:
            if is_due:
                turn.refresh(self.mean, self.broadcast)
            if steps < REFRESH_STEPS or steps % 2 == 0:
                turn.observe(gradient)
            turn.apply(gradient)
        scale, correction = self.track(gradient)
        direction = self.mean / scale
        for turn in turns:
            turn.apply(direction, back=True)
        self.weights.add_(direction, alpha=-lr * min(1, self.steps / WARM_UP_STEPS) / correction)

    def statistics(self) -> dict[str, Tensor]:
        return super().statistics() | {
            f"{part}/{name}/{which}": tensor
            for name, turn in self.turns.items()
            for which, side in turn.sides.items()
            for part, tensor in vars(side).items()
        }
