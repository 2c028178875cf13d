"""What each agent hears of the others. Any axes may stand before the agent axis.

The cost is linear in N, except for attention.
"""

from typing import Any

import torch
from torch import Tensor

from .draws import IMPOSSIBLE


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


def symbol_channel(symbols: Tensor, talks: Tensor) -> Tensor:
    """Which symbols any of the others sent. One-hot [..., N, W] -> bool [..., N, W]."""
    talks = talks.unsqueeze(-1)
    sent = torch.where(talks, symbols, 0.0)
    return talks & (sent.sum(-2, keepdim=True) > sent)


def attention_channel(queries: Tensor, signatures: Tensor, values: Tensor, talks: Tensor) -> Tensor:
    """For each of G heads, a softmax-weighted mean over all who talk, the listener included.

    queries, signatures [..., N, G, K], values [..., N, G, V] -> [..., N, G, V].
    """
    # Senders go first: reductions over a short last axis are several times slower on a CPU.
    fit = torch.einsum("...igk,...jgk->j...gi", queries, signatures).float() * queries.shape[-1] ** -0.5
    weights = torch.where(talks.movedim(-1, 0)[..., None, None], fit, IMPOSSIBLE).softmax(0)
    heard = torch.einsum("j...gi,...jgv->...igv", weights.to(values.dtype), values)
    return torch.where(talks[..., None, None], heard, 0.0)


def local_channel(hidden: Tensor, neighbours: Tensor) -> Tensor:
    """The mean over each agent's neighbours. [..., N, H], int [..., N, K] padded with -1 -> [..., N, H]."""
    share = 1 / (neighbours >= 0).sum(-1, keepdim=True).clamp(min=1)
    return _NeighbourSum.apply(hidden, neighbours) * share.to(hidden.dtype)


class _NeighbourSum(torch.autograd.Function):
    """Links are mutual, so the gradient is the same sum over neighbours, and needs no slow scatter."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, neighbours: Tensor) -> Tensor:
        ctx.save_for_backward(neighbours)
        return _sum_over(hidden, neighbours)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _sum_over(gradients[0], *ctx.saved_tensors), None


def _sum_over(vectors: Tensor, neighbours: Tensor) -> Tensor:
    slots, width = vectors.shape[-2:]
    rows = vectors.reshape(-1, width)  # [M * N, H]
    neighbours = neighbours.reshape(-1, slots, neighbours.shape[-1])  # [M, N, K]
    first_row = torch.arange(neighbours.shape[0], device=vectors.device).view(-1, 1, 1) * slots
    senders = (first_row + neighbours.clamp(min=0)).flatten(0, 1)  # [M * N, K]
    total = torch.zeros_like(rows, dtype=torch.promote_types(rows.dtype, torch.float32))
    # A loop, which compiles to whole-row loads; a sum over a K axis would be fetched number by number.
    for sender, linked in zip(senders.unbind(1), (neighbours >= 0).flatten(0, 1).unbind(1), strict=True):
        total = total + rows.index_select(0, sender) * linked.unsqueeze(1)
    return total.to(vectors.dtype).view(vectors.shape)
