"""Keeps a value for k steps: a team's noise, or an agent's goal. `...` is the agent axis, or nothing."""

import torch
from torch import Tensor


def schedule(restarts: Tensor, counts: Tensor, left: Tensor, period: int) -> tuple[Tensor, Tensor]:
    """The steps at which a new value is due: the first after a restart, and then every `period`-th.

    restarts, counts: bool [B, T, ...]. Only steps that count are due or use up time.
    left [B, ...]: the steps that the present value has left. Returns due [B, T, ...] and the new `left`.
    """
    steps = []
    for restart, count in zip(restarts.unbind(1), counts.unbind(1), strict=True):
        left = torch.where(restart, 0.0, left)
        due = count & (left <= 0)
        left = torch.where(due, period, left) - count.float()
        steps.append(due)
    return torch.stack(steps, 1), left


def hold(fresh: Tensor, due: Tensor, kept: Tensor) -> Tensor:
    """At each step, the last `fresh` value that was due. [B, T, ..., D], [B, T, ...], [B, ..., D]."""
    steps = []
    for value, is_due in zip(fresh.unbind(1), due.unbind(1), strict=True):
        kept = torch.where(is_due.unsqueeze(-1), value, kept)
        steps.append(kept)
    return torch.stack(steps, 1)
