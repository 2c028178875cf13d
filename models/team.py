"""A team as a model sees it: its shapes, and its input tensors.

Axes: B games, T time, N agent slots, n slots of one kind, H hidden units.

Tensors travel in flat dicts of *columns*, each [B, T, N, ...], with T = 1 for memory. A column whose name
starts with "team/" has no agent axis.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

from torch import Tensor

Columns = dict[str, Tensor]

TASK_PART = "task"  # of an observation: the agent's task, one-hot


@dataclass(frozen=True)
class KindShape:
    """The agents of a team that have the same spaces."""

    name: str
    count: int
    observations: dict[str, tuple[int, ...]]  # "bits": (D,), "floats": (D,), "image0": (height, width, C)
    discrete_actions: tuple[int, ...] = ()  # the number of options of each
    continuous_actions: int = 0


@dataclass(frozen=True)
class TeamShape:
    """A team's slots are ordered by kind."""

    kinds: tuple[KindShape, ...]
    state_size: int = 0
    has_bystanders: bool = False
    tasks: tuple[str, ...] = ()  # each is words with spaces between
    held_out_tasks: tuple[str, ...] = ()

    def seeing_tasks(self) -> "TeamShape":
        """The same team, with the task as one more part of each observation."""
        part = {TASK_PART: (len(self.tasks),)} if self.tasks else {}
        kinds = tuple(replace(kind, observations=kind.observations | part) for kind in self.kinds)
        return replace(self, kinds=kinds)

    def blind_to_tasks(self) -> "TeamShape":
        """The inverse of `seeing_tasks`."""
        kinds = tuple(
            replace(kind, observations={k: v for k, v in kind.observations.items() if k != TASK_PART})
            for kind in self.kinds
        )
        return replace(self, kinds=kinds)

    @property
    def size(self) -> int:
        return sum(kind.count for kind in self.kinds)

    @property
    def spans(self) -> list[slice]:
        """Each kind's part of the agent axis. A single kind has all of it, at any team size."""
        if len(self.kinds) == 1:
            return [slice(None)]
        ends = accumulate(kind.count for kind in self.kinds)
        return [slice(end - kind.count, end) for kind, end in zip(self.kinds, ends, strict=True)]


class TeamInput(NamedTuple):
    """T steps of B games."""

    observations: dict[str, Columns]  # kind -> part -> [B, T, n, ...]
    legal: Columns  # kind -> bool [B, T, n, sum(discrete_actions)], where the game masks actions
    acts: Tensor  # bool [B, T, N]: its action counts
    talks: Tensor  # bool [B, T, N]: it sends and hears
    first: Tensor  # bool [B, T, N]: a new life begins
    start: Tensor  # bool [B, T]: a new episode begins
    memory: Columns  # before the first step: [B, N, ...], or [B, ...] under "team/"
    neighbours: Tensor | None = None  # int32 [B, T, N, K]: the slots in range, padded with -1
    positions: Tensor | None = None  # [B, T, N, 2], for an egocentric model only
    state: Tensor | None = None  # [B, T, S], for a central or a team critic only
    task: Tensor | None = None  # int64 [B, T, N]: an index into `TeamShape.tasks`
    progress: Tensor | None = None  # [B, T]: the share of training done, for a module that `reads_progress`

    @classmethod
    def from_columns(cls, columns: Columns, team: TeamShape) -> "TeamInput":
        return cls(
            observations={kind.name: section(columns, f"observation/{kind.name}") for kind in team.kinds},
            legal=section(columns, "legal"),
            acts=columns["acts"],
            talks=columns["talks"],
            first=columns["first"],
            start=columns["team/start"],
            memory={name: part[:, 0] for name, part in section(columns, "memory").items()},
            neighbours=columns.get("neighbours"),
            positions=columns.get("positions"),
            state=columns.get("team/state"),
            task=columns.get("task"),
            progress=columns.get("team/progress"),
        )


def is_per_team(name: str) -> bool:
    return name.startswith("team/")


def column_name(group: str, name: str) -> str:
    """`name` within `group`, with any "team/" kept in front."""
    return f"team/{group}/{name.removeprefix('team/')}" if is_per_team(name) else f"{group}/{name}"


def section[Value](columns: Mapping[str, Value], group: str) -> dict[str, Value]:
    """The columns of one group, by their names within it. The inverse of `column_name`."""
    prefixes = {f"{group}/": "", f"team/{group}/": "team/"}
    return {
        kept + name.removeprefix(prefix): value
        for name, value in columns.items()
        for prefix, kept in prefixes.items()
        if name.startswith(prefix)
    }
