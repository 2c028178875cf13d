"""Where supervised training stands, and how a checkpoint holds that."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ..experiment.checkpoints import Checkpoint
from ..pettingzoo_envs.team_env import Arrays

BEST, LATEST, OPTIMISER, KEPT = "model/best", "model/latest", "optimiser", "kept"


@dataclass
class Position:
    samples: int = 0
    stage: int = 0
    stage_start: int = 0  # in samples
    history: list[dict[str, float]] = field(default_factory=list)  # this stage's validation figures
    chosen: int | None = None  # the entry of `history` that belongs to the best weights
    tally: dict[str, list[float]] = field(default_factory=dict)  # totals and weights since the last row
    finished_budget: int | None = None  # the budget under which the last stage ended

    def is_finished(self, budget: int) -> bool:
        return self.finished_budget is not None and budget <= max(self.finished_budget, self.samples)

    @property
    def validation(self) -> dict[str, float]:
        """The figures of the best weights."""
        return {} if self.chosen is None else self.history[self.chosen]


@dataclass
class State:
    position: Position
    kept: dict[str, Any]
    latest: Arrays
    best: Arrays  # of the current stage; the latest until it has been validated
    optimiser: Arrays = field(default_factory=dict)

    def to_checkpoint(self) -> tuple[dict[str, Arrays], dict[str, Any]]:
        arrays = {name: value for name, value in self.kept.items() if isinstance(value, np.ndarray)}
        plain = {name: value for name, value in self.kept.items() if name not in arrays}
        groups = {BEST: self.best, LATEST: self.latest, OPTIMISER: self.optimiser, KEPT: arrays}
        return groups, {"position": asdict(self.position), KEPT: plain}

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "State":
        """The groups that were not loaded are left empty."""
        latest, best, optimiser, arrays = (
            checkpoint.groups.get(n, {}) for n in (LATEST, BEST, OPTIMISER, KEPT)
        )
        kept = checkpoint.state[KEPT] | arrays
        return cls(Position(**checkpoint.state["position"]), kept, latest, best, optimiser)
