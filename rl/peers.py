"""What the learners of a run say to each other."""

from typing import NamedTuple

import torch
from torch import Tensor


class Peers(NamedTuple):
    """Both calls work in place."""

    learners: int = 1

    def add_up(self, tensor: Tensor) -> None:
        if self.learners > 1:
            torch.distributed.all_reduce(tensor)

    def broadcast(self, tensor: Tensor) -> None:
        """From the first learner."""
        if self.learners > 1:
            torch.distributed.broadcast(tensor, 0)
