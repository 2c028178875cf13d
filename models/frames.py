"""Turns vectors between an agent's own point of view and the map's, as rotary position embeddings do.

Pairs of units are the phases of plane waves over the map. A vector that is turned by its sender's place,
and turned back by its reader's, has been turned by the offset between the two, wherever both are.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

DIRECTIONS = 4  # of the waves: along both axes and both diagonals
SHORTEST, LONGEST = 0.8, 6.4  # wavelengths, in units of `model.range`
STILL = 0.25  # the share of pairs that never turn, for what holds everywhere


class Frames(NamedTuple):
    """Where each agent stands, as the angle of each pair. Both are [..., N, H / 2]."""

    cos: Tensor
    sin: Tensor

    def at(self, t: int | slice) -> "Frames":
        return Frames(self.cos[:, t], self.sin[:, t])

    def to_map(self, vectors: Tensor) -> Tensor:
        """[..., N, H] -> the same."""
        return _turned(vectors, self.cos, self.sin)

    def to_agent(self, vectors: Tensor) -> Tensor:
        return _turned(vectors, self.cos, -self.sin)


class Waves(nn.Module):
    """From positions [..., N, 2] to `Frames`. It has no weights."""

    numbers: Tensor  # [2, H / 2]: each wave's radians for a unit of distance, along each axis

    def __init__(self, width: int, reach: float) -> None:
        super().__init__()
        pairs = width // 2
        turning = torch.arange(pairs - int(STILL * pairs))
        scale = turning // DIRECTIONS
        wavelength = reach * SHORTEST * (LONGEST / SHORTEST) ** (scale / scale.max().clamp(min=1))
        heading = turning % DIRECTIONS * math.pi / DIRECTIONS
        numbers = torch.stack([heading.cos(), heading.sin()]) * math.tau / wavelength
        self.register_buffer(
            "numbers", nn.functional.pad(numbers, (0, pairs - len(turning))), persistent=False
        )

    def forward(self, positions: Tensor) -> Frames:
        # No matrix product, which bfloat16 would round to whole radians on a large map.
        angles = positions[..., :1] * self.numbers[0] + positions[..., 1:] * self.numbers[1]
        # Stacking makes the compiler keep both, where it would work them out again at every use.
        return Frames(*torch.stack([angles.cos(), angles.sin()]).unbind())


def _turned(vectors: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    pairs = vectors.unflatten(-1, (2, -1))  # [..., N, real and imaginary, H / 2]
    signs = torch.arange(-1, 2, 2, device=vectors.device).unsqueeze(1)
    turned = pairs * cos.unsqueeze(-2) + pairs.flip(-2) * signs * sin.unsqueeze(-2)
    return turned.flatten(-2).to(vectors.dtype)
