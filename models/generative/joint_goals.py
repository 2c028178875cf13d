"""The default macro-policy. Agents choose in turn, so that two need not run to the same corner."""

import torch
from torch import Tensor, nn

from ..layers import Dense, mlp
from . import features
from .config import GenerativeModelConfig
from .design import GoalPolicy
from .records import FREE, Layout, Plays, Sight
from .relative import view_size
from .scene import SceneEncoder

REACHES = (0.1, 1.2, 3.0)  # in cells: how far a goal that is already chosen attracts or repels another
PULL_GAIN = 4.0  # lets those few weights grow as fast as the sums of the many others


class JointGoals(GoalPolicy):
    """A goal's logit is a sum of four terms.

    They are a score for each goal, a Gaussian around a predicted point, a pull towards the agent's last goal,
    and a pull or push from each goal that a team-mate has chosen, by how near the two stand.
    """

    centres: Tensor | None

    def __init__(self, config: GenerativeModelConfig, layout: Layout) -> None:
        super().__init__()
        self.layout, width = layout, config.goal_width
        self.register_buffer("centres", layout.centres, persistent=False)
        self.scene = SceneEncoder(layout, width, config.places)
        self.hidden = mlp(width + view_size(config) + features.goal_size(layout) + 1, width, 1, "relu")
        self.out = Dense(width, layout.goals + len(REACHES) + 5, gain=0.1)
        self.pull = nn.Parameter(torch.zeros(len(features.RADII) + 1, len(REACHES)))

    def begin(self, plays: Plays) -> list[Tensor]:
        return [self.scene(plays)]

    def forward(
        self, sight: Sight, previous: Tensor, given: Tensor, state: list[Tensor], gumbel: Tensor | None
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        agents, present = given.shape[1], sight.present[:, 0]
        turn = torch.arange(agents, device=given.device) + agents * (given == FREE)  # set goals come first
        before = (turn[:, None] < turn[..., None]) & present[:, None]  # [B, N, N]: column before row
        share_before = before.sum(-1, keepdim=True) / present.sum(-1).clamp(min=1)[:, None, None]
        last_goal = features.goal(previous[:, None], sight, self.centres, self.layout)[:, 0]
        out = self.out(
            self.hidden(torch.cat([state[0], sight.view[:, 0] / 2, last_goal, 2 * share_before], -1))
        )

        with torch.autocast(given.device.type, enabled=False):
            logits, keep, gaussian = out.float().split([self.layout.goals, len(REACHES), 5], -1)
            logits = logits + self._around_point(gaussian, sight)
            logits = logits + PULL_GAIN * (keep[..., None] * self._near(previous)).sum(-2)
            pulls = self._pulls(sight, before)  # [B, N, N, reaches]
            logits = logits + pulls.flatten(2) @ self._near(given).flatten(1, 2)
            goals = given
            if gumbel is not None:
                goals = given.clone()
                for agent in range(agents):
                    free, drawn = given[:, agent] == FREE, (logits[:, agent] + gumbel[:, agent]).argmax(-1)
                    goals[:, agent] = torch.where(free, drawn, given[:, agent])
                    logits = logits.baddbmm(pulls[:, :, agent], self._near(torch.where(free, drawn, FREE)))
        return goals, logits.log_softmax(-1).gather(-1, goals[..., None])[..., 0], state

    def _around_point(self, gaussian: Tensor, sight: Sight) -> Tensor | float:
        """[B, N, 5] -> [B, N, G]. With this, neighbouring cells share what is learned."""
        if self.centres is None:
            return 0.0
        unit = self.layout.step_scale * features.FAR
        mean = (sight.position - sight.anchor)[:, 0] / unit + gaussian[..., :2]
        x, y = (self.centres[:, axis] / unit - mean[..., axis, None] for axis in range(2))
        along, across = nn.functional.softplus(gaussian[..., 2:4]).split(1, -1)
        return -(along * x + gaussian[..., 4:] * y).square() - (across * y).square()

    def _near(self, goals: Tensor) -> Tensor:
        """[...] -> [..., reaches, G]: 1 at each goal, less around it, and 0 throughout for FREE."""
        if self.centres is None:
            apart = 1e3 * (goals[..., None] != torch.arange(self.layout.goals, device=goals.device))
        else:
            cells = self.centres / self.layout.cell
            x, y = (cells[:, axis] - cells[goals, axis, None] for axis in range(2))
            apart = x.square() + y.square()
        exponent = apart[..., None, :] / -apart.new_tensor(REACHES)[:, None].square()
        return exponent.clamp(min=-30).exp() * (goals != FREE)[..., None, None]

    def _pulls(self, sight: Sight, before: Tensor) -> Tensor:
        present = sight.present[:, 0]
        close = features.closeness(sight.position[:, 0] / self.layout.step_scale, present).movedim(1, -1)
        anybody = (5 / present.sum(-1).clamp(min=5))[:, None, None, None].expand(
            *before.shape, 1
        )  # bounded sum
        return PULL_GAIN * (torch.cat([close, anybody], -1) @ self.pull) * before[..., None]
