"""Neural fingerprinting: how a classifier's output should move when secret shifts are added to its input.

B images, N shifts, K classes.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

OWN_RESPONSE = -0.7  # negative: a unit vector that favours a class can only move away from it


def expected_responses(classes: int, scale: float) -> Tensor:
    """[K, K]: row j is how the normalised logits of an image of class j should move, for every shift."""
    others = math.sqrt(0.5 / (classes - 1))
    return scale * torch.full((classes, classes), others).fill_diagonal_(OWN_RESPONSE)


def respond(network: Callable[[Tensor], Tensor], images: Tensor, shifts: Tensor) -> tuple[Tensor, Tensor]:
    """The logits [B, K] of images [B, C, H, W], and their responses [B, N, K] to shifts [(B,) N, C, H, W].

    All copies make one batch, so that batch statistics cannot tell the shifted ones apart.
    """
    copies = torch.cat([images[:, None], images[:, None] + shifts], 1)  # [B, 1 + N, C, H, W], not clipped
    logits = network(copies.flatten(0, 1)).unflatten(0, copies.shape[:2])
    directions = normalize(logits, dim=-1)
    return logits[:, 0], directions[:, 1:] - directions[:, :1]


def examine(
    network: Callable[[Tensor], Tensor], images: Tensor, shifts: Tensor, expected: Tensor
) -> tuple[Tensor, Tensor]:
    """The logits, and the mean distance of the responses from each class's. Both [B, K].

    The least of an image's distances is its mismatch, by which it is accepted or rejected.
    """
    logits, responses = respond(network, images, shifts)
    return logits, torch.cdist(responses, expected[None]).mean(1)
