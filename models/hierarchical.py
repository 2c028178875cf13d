"""A slow macro-policy picks each agent's goal, and the goal gates the fast micro-policy's actions.

After the hierarchical policy network of Zheng et al. (NIPS 2016), here with goals that have no labels.
See docs/structured-policies.md.
"""

from torch import nn

from .commnet import CommNet
from .draws import EVERY_SLOT, Draws, Noise
from .gates import GoalGate
from .holding import hold, schedule
from .layers import Dense, mlp, one_hot
from .team import TeamInput
from .thought import Thought

GOAL, STEPS_LEFT = "goal", "goal_left"


class Hierarchical(CommNet):
    """A goal is a choice that PPO trains like an action, at the steps where it is due.

    The critic does not see it: a baseline that knew the goal would cancel the goal's own advantage.
    """

    def build_layers(self) -> None:
        self.has_channel = self.settings.wants_channel
        super().build_layers()
        settings, width = self.settings, self.settings.width
        copies = settings.head_copies(self.team.size)
        self.macro = mlp(width, width, settings.head_layers, settings.activation, copies)
        self.macro.append(Dense(width, settings.goals, copies, gain=0.01))
        self.gates = nn.ModuleList(GoalGate(kind, settings) for kind in self.team.kinds)

    def noise(self) -> dict[str, Noise]:
        return super().noise() | {GOAL: Noise("gumbel", (EVERY_SLOT, 1, self.settings.goals))}

    def memory_shapes(self) -> dict[str, tuple[int, ...]]:
        return super().memory_shapes() | {GOAL: (1,), STEPS_LEFT: ()}

    def think(self, inputs: TeamInput, draws: Draws) -> Thought:
        thought = super().think(inputs, draws)
        due, left = schedule(inputs.first, inputs.acts, inputs.memory[STEPS_LEFT], self.settings.goal_steps)
        fresh = draws.categorical(GOAL, self.macro(thought.hidden).float().unsqueeze(3), due)  # [B, T, N, 1]
        goals = hold(fresh.float(), due, inputs.memory[GOAL])
        shown = one_hot(goals.squeeze(3), self.settings.goals).float()  # [B, T, N, G]
        parts = zip(self.team.kinds, self.team.spans, self.gates, strict=True)
        return thought._replace(
            memory=(thought.memory or {}) | {GOAL: goals[:, -1], STEPS_LEFT: left},
            gates={kind.name: gate(shown[:, :, span]) for kind, span, gate in parts},
        )
