"""Graph networks that tell true track segments from false ones. N hits, E segments, W units."""

import torch
from torch import Tensor, nn

from .segment_sums import Incidence


class SegmentClassifier(nn.Module):
    """HEP.TrkX: segments are scored from their hits, and hits updated from their neighbours, in turn.

    With `directions`, it is an interaction network: a segment also sees its own direction, and sends its
    hidden layer to its hits, in place of the state at its far end.

    `contrast` multiplies the part of the weights that reads the difference between a segment's ends, for
    each feature but the first. It changes how fast those are learned, and not what the network can express.
    """

    def __init__(
        self, features: int, width: int, iterations: int, directions: int = 0, contrast: float = 1.0
    ) -> None:
        super().__init__()
        self.width, self.iterations, self.contrast = width, iterations, contrast
        state = width + features
        self.embed = nn.Linear(features, width)
        # A layer over both ends is the sum of one over each, so it runs once a hit and not once a segment.
        self.ends = nn.Linear(state, 2 * width, bias=False)
        self.ends_bias = nn.Parameter(torch.zeros(width))
        self.direction = nn.Linear(directions, width, bias=False) if directions else None
        self.score = nn.Linear(width, 1)
        self.gather = nn.Linear(2 * (width if directions else state) + state, width)
        self.update = nn.Linear(width, width)
        with torch.no_grad():  # a segment starts by seeing the difference between its ends
            self.ends.weight[width:] = -self.ends.weight[:width]

    def ends_weight(self) -> Tensor:
        """[2 W, W + features]: for the inner hit, then for the outer one."""
        inner, outer = self.ends.weight[:, self.width + 1 :].chunk(2)
        more = nn.functional.pad((self.contrast - 1) / 2 * (inner - outer), (self.width + 1, 0))
        return self.ends.weight + torch.cat([more, -more])

    def forward(self, hits: Tensor, segments: Tensor, directions: Tensor) -> Tensor:
        """hits [N, features], segments [E, 2] from inner to outer, directions [E, D] -> logits [E]"""
        graph, count = Incidence(segments, len(hits)), len(hits)
        weight, bias = self.ends_weight(), nn.functional.pad(self.ends_bias, (0, self.width))
        own = None if self.direction is None else self.direction(directions).float()

        def judge(states: Tensor) -> tuple[Tensor, Tensor]:
            sides = nn.functional.linear(states, weight, bias).float()
            hidden = graph.sum_ends(sides.view(2 * count, self.width))  # [E, W]
            hidden = (hidden if own is None else hidden.add_(own)).tanh_()
            return hidden, (hidden @ self.score.weight[0] + self.score.bias).float()

        states = torch.cat([self.embed(hits).tanh(), hits], 1)  # [N, W + features]
        hidden, logits = judge(states)
        for _ in range(self.iterations):
            if own is None:
                messages = graph.sum_neighbours(states, logits.sigmoid())
            else:
                weights = logits.sigmoid()[:, None]  # the divisor keeps a crowded hit from saturating
                messages = graph.sum_segments(hidden * weights) / (1 + graph.sum_segments(weights))
            heard = torch.cat([messages.view(count, 2 * messages.shape[1]), states], 1)
            states = torch.cat([self.update(self.gather(heard).tanh_()).tanh_(), hits], 1)
            hidden, logits = judge(states)
        return logits
