"""Running means and deviations, kept as buffers so that they travel with the weights."""

import torch
from torch import Tensor, nn

CLIP = 10.0


class Normaliser(nn.Module):
    """Brings each feature of the last axis to mean 0 and deviation 1."""

    count: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("std", torch.ones(features))

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) * self.std.reciprocal()).clamp(-CLIP, CLIP)

    @torch.no_grad()
    def update(self, count: float, mean: Tensor, variance: Tensor, horizon: float = float("inf")) -> None:
        """Take in a batch. The past weighs at most as much as `horizon` such batches."""
        if count == 0:
            return
        total = self.count.double().clamp(max=horizon * count) + count
        share, shift = count / total, mean - self.mean
        variance = (1 - share) * (self.std.double().square() + share * shift.square()) + share * variance
        self.mean += share * shift
        # A constant feature must stay near 0, although float32 rounds its mean.
        self.std.copy_(variance.sqrt().maximum(1e-5 * self.mean.abs() + 1e-8))
        self.count.copy_(total)
