"""Sums between a graph's N hits and E segments, in time and memory that grow with N + E.

Hit n has two sides: row 2n gathers the segments that leave it, and row 2n + 1 those that arrive. Each sum
and each gradient is one `embedding_bag`, which is quicker than a gather and a scatter, and needs no atomics.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


class Bags(NamedTuple):
    """Row i of the result is the sum of the rows `members[starts[i]:starts[i + 1]]`."""

    members: Tensor
    starts: Tensor

    def sum(self, rows: Tensor, weights: Tensor | None = None) -> Tensor:
        return embedding_bag(self.members, rows, self.starts, mode="sum", per_sample_weights=weights)


class Incidence:
    def __init__(self, segments: Tensor, hits: int) -> None:
        """`segments` [E, 2]: the inner and the outer hit."""
        device = segments.device
        sides = (2 * segments.long() + torch.arange(2, device=device)).flatten()  # [2E]
        self.own, order = sides.sort(stable=True)
        counts = torch.bincount(sides, minlength=2 * hits)
        starts, far = counts.cumsum(0) - counts, sides[order ^ 1]
        self.ends = Bags(sides, torch.arange(0, len(sides), 2, device=device))  # of each segment
        self.segments = Bags(order // 2, starts)  # of each side
        self.far_hits = Bags(far // 2, starts)  # of each side
        self.far_sides = Bags(far, starts[::2].contiguous())  # of each hit

    def sum_ends(self, sides: Tensor) -> Tensor:
        """[2N, D] -> [E, D]: the inner hit's leaving side plus the outer hit's arriving side."""
        return _Sum.apply(sides, self.ends, self.segments)

    def sum_segments(self, values: Tensor) -> Tensor:
        """[E, D] -> [2N, D]"""
        return _Sum.apply(values, self.segments, self.ends)

    def sum_neighbours(self, states: Tensor, weights: Tensor) -> Tensor:
        """[N, D], [E] -> [2N, D]: the states at the far ends, each times its segment's weight."""
        return _Neighbours.apply(states, weights.index_select(0, self.segments.members), self)


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, bags: Bags, transposed: Bags) -> Tensor:
        ctx.transposed = transposed
        return bags.sum(rows.detach())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed.sum(gradients[0].contiguous()), None, None


class _Neighbours(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, weights: Tensor, graph: Incidence) -> Tensor:
        ctx.save_for_backward(states, weights)
        ctx.graph = graph
        return graph.far_hits.sum(states.detach(), weights.detach())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (states, weights), graph, gradient = ctx.saved_tensors, ctx.graph, gradients[0].contiguous()
        products = gradient.index_select(0, graph.own).mul_(states.index_select(0, graph.far_hits.members))
        return graph.far_sides.sum(gradient, weights.detach()), products.sum(1), None
