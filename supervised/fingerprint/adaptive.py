"""Attackers who know of the defence, and seek a wrong class whose responses the image matches."""

import math

import torch
from torch import Tensor, nn

from ...models.fingerprints import examine, respond

MISMATCH_WEIGHTS = (1.0, 10.0, 100.0)
LEAD = 0.5  # of the target's logit, past which only the mismatch counts
MOMENTUM = 0.8
STAND_INS, FITTING_STEPS = 2, 60


def adaptive(
    model: nn.Module,
    images: Tensor,
    labels: Tensor,
    shifts: Tensor,
    expected: Tensor,
    radius: float,
    steps: int,
) -> Tensor:
    """Targeted PGD on margin + weight x mismatch. The least suspicious misclassified iterate is kept."""
    with torch.no_grad():
        logits = model(images)
    targets = logits.scatter(1, labels[:, None], -torch.inf).argmax(1, keepdim=True)  # the runner-up
    low, high = (images - radius).clamp(min=0), (images + radius).clamp(max=1)
    best, least = images.clone(), images.new_full((len(images),), torch.inf)
    for weight in MISMATCH_WEIGHTS:
        current, direction = images.clone(), torch.zeros_like(images)
        for step in range(steps):
            logits, mismatch = examine(model, current.requires_grad_(), shifts, expected)
            margin = logits.scatter(1, targets, -torch.inf).amax(1, keepdim=True) - logits.gather(1, targets)
            loss = (margin + LEAD).relu() + weight * mismatch.gather(1, targets)
            (gradient,) = torch.autograd.grad(loss.sum(), current)

            current, score = current.detach(), mismatch.detach().amin(1)
            is_better = (logits.argmax(1) != labels) & (score < least)
            best[is_better], least[is_better] = current[is_better], score[is_better]
            scale = gradient.abs().mean((1, 2, 3), keepdim=True).clamp(min=1e-12)
            direction = MOMENTUM * direction + gradient / scale
            length = radius / 10 * (1 + math.cos(math.pi * step / steps)) / 2
            current = (current - length * direction.sign()).clamp(low, high)
    return best


def stand_in_shifts(
    model: nn.Module, images: Tensor, labels: Tensor, expected: Tensor, bounds: tuple[float, float]
) -> Tensor:
    """Shifts [N, C, H, W] to which the model responds as to its fingerprints, found from its weights."""
    low, high = bounds
    shifts = images.new_empty(STAND_INS, *images.shape[1:]).uniform_(low, high).requires_grad_()
    optimiser = torch.optim.Adam([shifts], lr=(high - low) / 20)
    for _ in range(FITTING_STEPS):
        optimiser.zero_grad()
        (respond(model, images, shifts)[1] - expected[labels, None]).square().mean().backward()
        optimiser.step()
        shifts.detach().clamp_(low, high)
    return shifts.detach()
