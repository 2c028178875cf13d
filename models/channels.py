"""What each agent hears of the others. Any axes may stand before the agent axis; the cost is linear in N."""

import torch
from torch import Tensor


def team_mean(hidden: Tensor, talks: Tensor) -> Tensor:
    """The mean over the agents that talk, or 0 if none does. [..., N, H], [..., N] -> [..., 1, H]."""
    talks = talks.unsqueeze(-1)
    total = torch.where(talks, hidden, 0.0).sum(-2, keepdim=True)
    return total / talks.sum(-2, keepdim=True).clamp(min=1)


def mean_channel(hidden: Tensor, talks: Tensor) -> Tensor:
    """The mean of the others' vectors; 0 for an agent that is silent or alone. [..., N, H] -> the same."""
    weight = talks.unsqueeze(-1).float()  # [..., N, 1]
    share = weight / (weight.sum(-2, keepdim=True) - 1).clamp(min=1)
    sent = torch.where(talks.unsqueeze(-1), hidden, 0.0)
    return (sent.sum(-2, keepdim=True) - sent) * share.to(hidden.dtype)


def local_channel(hidden: Tensor, neighbours: Tensor) -> Tensor:
    """The mean over each agent's neighbours. [..., N, H], int [..., N, K] padded with -1 -> [..., N, H]."""
    slots, width = hidden.shape[-2:]
    rows = hidden.reshape(-1, width)  # [M * N, H]
    neighbours = neighbours.reshape(-1, slots, neighbours.shape[-1])  # [M, N, K]
    linked = neighbours >= 0
    first_row = torch.arange(neighbours.shape[0], device=hidden.device).view(-1, 1, 1) * slots
    heard = rows.index_select(0, (first_row + neighbours.clamp(min=0)).flatten())
    heard = torch.where(linked.unsqueeze(-1), heard.view(*neighbours.shape, width), 0.0)  # [M, N, K, H]
    return (heard.sum(-2) / linked.sum(-1, keepdim=True).clamp(min=1)).view_as(hidden)
