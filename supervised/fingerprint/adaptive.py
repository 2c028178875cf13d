"""Attackers who know of the defence, and seek a wrong class whose responses the image matches."""

import math

import torch
from torch import Tensor, nn

from ...models.fingerprints import examine, respond

STEP_SHARE = 0.2  # of the fingerprints' size. Longer steps disturb the responses, and never settle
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
    """Targeted PGD on margin + weight x mismatch. The least suspicious misclassified iterate is kept.

    One try starts from the image, and two from as near as `radius` allows to a similar one of another class.
    """
    with torch.no_grad():
        logits = model(images)
    runner_up = logits.scatter(1, labels[:, None], -torch.inf).argmax(1, keepdim=True)
    gaps = torch.cdist(images.flatten(1), images.flatten(1))
    nearest = gaps.masked_fill(labels == labels[:, None], torch.inf).argmin(1)  # of another class
    low, high = (images - radius).clamp(min=0), (images + radius).clamp(max=1)
    best, least = images.clone(), images.new_full((len(images),), torch.inf)
    lookalike = (images[nearest].clamp(low, high), labels[nearest, None])
    longest = min(radius / 10, STEP_SHARE * shifts.abs().max().item())
    for start, targets, weight in ((images, runner_up, 10), (*lookalike, 10), (*lookalike, 100)):
        current, direction = start.clone(), torch.zeros_like(images)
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
            length = longest * (1 + math.cos(math.pi * step / steps)) / 2
            current = (current - length * direction.sign()).clamp(low, high)
    return best


def stand_in_shifts(
    model: nn.Module, images: Tensor, labels: Tensor, expected: Tensor, size: float
) -> Tensor:
    """Shifts [N, C, H, W] to which the model responds as to its fingerprints, found from its weights."""
    shifts = images.new_empty(STAND_INS, *images.shape[1:]).uniform_(-size, size).requires_grad_()
    optimiser = torch.optim.Adam([shifts], lr=size / 10)
    for _ in range(FITTING_STEPS):
        optimiser.zero_grad()
        (respond(model, images, shifts)[1] - expected[labels, None]).square().mean().backward()
        optimiser.step()
        shifts.detach().clamp_(-size, size)
    return shifts.detach()
