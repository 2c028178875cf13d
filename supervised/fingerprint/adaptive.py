"""An attacker who knows the fingerprints, and seeks a wrong class whose responses the image matches."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

# Images -> their logits [B, K], and their mismatch with each class's responses [B, K].
Examine = Callable[[Tensor], tuple[Tensor, Tensor]]

MISMATCH_WEIGHTS = (1.0, 10.0, 100.0)
LEAD = 0.5  # of the target's logit, past which only the mismatch counts
MOMENTUM = 0.8


def adaptive(examine: Examine, images: Tensor, labels: Tensor, radius: float, steps: int) -> Tensor:
    """Targeted PGD on margin + weight x mismatch. Of all misclassified iterates, the least suspicious is kept."""
    with torch.no_grad():
        logits = examine(images)[0]
    targets = logits.scatter(1, labels[:, None], -torch.inf).argmax(1, keepdim=True)  # the runner-up
    low, high = (images - radius).clamp(min=0), (images + radius).clamp(max=1)
    best, least = images.clone(), images.new_full((len(images),), torch.inf)
    for weight in MISMATCH_WEIGHTS:
        current, direction = images.clone(), torch.zeros_like(images)
        for step in range(steps):
            logits, mismatch = examine(current.requires_grad_())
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
