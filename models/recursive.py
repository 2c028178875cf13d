"""A task-conditional policy that can call itself on another task (Sukhbaatar, Szlam and Fergus).

Each agent has a stack of frames. Level 0 holds the game's task, and levels 1 to D the calls under way.
A called task must act before it returns, so an env step is always: some returns, some calls, one action.
That is at most 2 D + 1 decisions. All are computed for every agent, and masks say which of them count.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from .draws import EVERY_SLOT, IMPOSSIBLE, Draws, Noise
from .layers import Dense, one_hot
from .task_conditional import TaskConditional, look_up
from .team import TeamInput
from .thought import Thought

EMPTY = -1  # the task of a level with no frame
Frames = list[Tensor]  # int64 [B, T, N] for each level
Read = Callable[[Tensor], Tensor]  # a task [B, T, N] -> the hidden vectors for it [B, T, N, H]


class Recursive(TaskConditional):
    """Its choices are "return<level>" (0 or 1), "call<level>" (0 to act, or 1 + a task), and the actions."""

    reads_progress = True
    tallies = {"call_rate": "rate", "calls": "sum", "call_bonus": "sum"}  # noqa: RUF012
    may_call: Tensor
    call_prior: Tensor
    return_prior: Tensor

    def build_layers(self) -> None:
        super().build_layers()
        width, tasks = self.settings.width, self.team.tasks
        self.depth = self.settings.call_depth
        self.returner = Dense(width, 2, self.copies, gain=0.01)
        self.caller = Dense(width, 1 + len(tasks), self.copies, gain=0.01)
        self.under_way = nn.Parameter(torch.zeros(len(tasks), width))  # tells the critic of a running call
        may_call = [True, *(task not in self.team.held_out_tasks for task in tasks)]
        self.register_buffer("may_call", torch.tensor(may_call), persistent=False)
        # With even odds, nearly every step would be inside a call, and no task would learn to act by itself.
        chance, others = self.settings.call_prior, max(1, sum(may_call) - 2)
        odds = [1.0, *[chance / (1 - chance) / others] * len(tasks)]
        self.register_buffer("call_prior", torch.tensor(odds).log(), persistent=False)
        odds = [1.0, 2 / self.settings.call_steps]  # an untrained call lasts about half its limit
        self.register_buffer("return_prior", torch.tensor(odds).log(), persistent=False)

    def memory_shapes(self) -> dict[str, tuple[int, ...]]:
        # The task of each level, then the env steps that each call has lasted.
        return super().memory_shapes() | {"stack": (2 * self.depth + 1,)}

    def noise(self) -> dict[str, Noise]:
        needs = super().noise()
        for level in range(self.depth):
            needs[f"call{level}"] = Noise("gumbel", (EVERY_SLOT, 1, len(self.may_call)))
            needs[f"return{level + 1}"] = Noise("gumbel", (EVERY_SLOT, 1, 2))
        return needs

    def think(self, inputs: TeamInput, draws: Draws) -> Thought:
        scene, table = self.see(inputs, draws), self.tasks()

        def read(task: Tensor) -> Tensor:
            return self.read(scene.hidden, table, task)

        before, ages = self._stack(inputs, draws)
        kept = self._make_returns(before, read, inputs.acts, draws)
        root = read(before[0])
        tasks, hidden = self._make_calls(kept, root, read, inputs.acts, draws)

        ages = [
            torch.where(task == EMPTY, 0, age) + inputs.acts for task, age in zip(kept[1:], ages, strict=True)
        ]
        calls = torch.stack([new != old for new, old in zip(tasks[1:], kept[1:], strict=True)]).sum(0)
        inside = (tasks[1] != EMPTY) & inputs.acts
        bonus = self._bonus(inputs) * (inside if self.settings.call_bonus_per == "step" else calls > 0)
        judged = root if scene.for_critic is None else self.read(scene.for_critic, table, before[0])
        return Thought(
            hidden,
            (scene.memory or {}) | {"stack": torch.stack(tasks + ages, -1)[:, -1]},
            extra_reward=bonus,
            for_critic=judged + look_up(self.under_way, before[1]),
            trains_action=None if self.settings.fine_tune else inputs.acts & ~inside,
            tallies=(scene.tallies or {}) | {"call_rate": inside, "calls": calls, "call_bonus": bonus},
        )

    def _stack(self, inputs: TeamInput, draws: Draws) -> tuple[Frames, Frames]:
        """The tasks and the calls' ages before each step. A new life or a new task empties the stack."""
        assert inputs.task is not None
        # Each step's stack is stored with the rollout, so the learner takes all steps at once.
        stack = draws.keep("stack", inputs.memory["stack"].unsqueeze(1)).long()
        if stack.shape[1] != inputs.task.shape[1]:
            raise ValueError("A recursive policy draws one step at a time. Several steps must be replayed.")
        root, *rest = stack.unbind(-1)
        tasks, ages = [inputs.task], rest[self.depth :]
        goes_on = ~inputs.first & (root == inputs.task)
        for task, age in zip(rest[: self.depth], ages, strict=True):
            goes_on = goes_on & (age < self.settings.call_steps)  # a call that runs out ends its own calls
            tasks.append(torch.where(goes_on, task, EMPTY))
        return tasks, ages

    def _make_returns(self, tasks: Frames, read: Read, acts: Tensor, draws: Draws) -> Frames:
        """From the top down, each frame may return if those above it have."""
        tasks, on_top = list(tasks), acts
        for level in range(self.depth, 0, -1):
            decides = on_top & (tasks[level] != EMPTY)
            logits = self.returner(read(tasks[level])).float().unsqueeze(3)
            # Trained even without fine-tuning, since a task that the game sets never practises returning.
            returns = draws.categorical(f"return{level}", logits, decides, prior=self.return_prior).squeeze(3)
            tasks[level] = torch.where(decides & (returns == 1), EMPTY, tasks[level])
            on_top = on_top & (tasks[level] == EMPTY)
        return tasks

    def _make_calls(
        self, tasks: Frames, hidden: Tensor, read: Read, acts: Tensor, draws: Draws
    ) -> tuple[Frames, Tensor]:
        """From the bottom up, the top frame may call. Also gives the acting frame's hidden vectors."""
        tasks = list(tasks)
        for level in range(self.depth):
            decides = acts & (tasks[level] != EMPTY) & (tasks[level + 1] == EMPTY)
            legal = self.may_call & ~one_hot(1 + tasks[level].clamp(min=0), len(self.may_call))
            logits = torch.where(legal, self.caller(hidden).float(), IMPOSSIBLE).unsqueeze(3)
            trained = decides if level == 0 or self.settings.fine_tune else torch.zeros_like(decides)
            called = draws.categorical(f"call{level}", logits, trained, prior=self.call_prior).squeeze(3) - 1
            top = tasks[level + 1] = torch.where(decides, called, tasks[level + 1])
            hidden = torch.where((top != EMPTY).unsqueeze(-1), read(top), hidden)
        return tasks, hidden

    def _bonus(self, inputs: TeamInput) -> Tensor:
        """[B, T, 1]: 0 at first, then rising in a straight line."""
        assert inputs.progress is not None
        start, end = self.settings.call_bonus_start, self.settings.call_bonus_end
        ramp = (inputs.progress - start) / (end - start) if end > start else (inputs.progress >= end).float()
        return self.settings.call_bonus * ramp.clamp(0, 1).unsqueeze(2)
