"""`Thought`: what a model hands to the heads and the critic."""

from typing import NamedTuple

from torch import Tensor

from .gates import Gate
from .team import Columns


class Thought(NamedTuple):
    """What a model makes of its input, before the heads."""

    hidden: Tensor  # [B, T, N, H]
    memory: Columns | None = None  # after the last step, as `memory_shapes` lists it
    extra_reward: Tensor | None = None  # [B, T, N], added to the game's in training
    extra_loss: Tensor | None = None  # [B, T, N], added to each acting agent's loss
    gates: dict[str, Gate] | None = None  # kind -> what its action distribution is multiplied by
    for_critic: Tensor | None = None  # in place of `hidden`, if that shows this step's choices
    trains_action: Tensor | None = None  # bool [B, T, N]: where actions are trained; by default, `acts`
    tallies: Columns | None = None  # name -> [B, T, N], as `TeamModule.tallies` lists them
