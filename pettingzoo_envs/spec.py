"""What a game looks like from outside: its agents, their spaces and what else it offers."""

from dataclasses import dataclass
from typing import Any

from gymnasium import Space


@dataclass(frozen=True)
class Kind:
    """The agents of a game that have the same spaces."""

    name: str
    slots: tuple[int, ...]  # rising indices into `GameSpec.agents`
    observation_space: Space
    action_space: Space
    has_action_masks: bool = False

    @property
    def observation_parts(self) -> dict[str, tuple[tuple[int, ...], str]]:
        """Part -> (shape, dtype) of one agent's encoded observation, for the parts that it has.

        "bits": uint8 [D] of 0 and 1. "floats": float32 [D]. "image0", "image1", ...: uint8 or float32 [H, W, C].
        """
        raise NotImplementedError

    @property
    def discrete_actions(self) -> tuple[int, ...]:
        """The number of options of each discrete action."""
        raise NotImplementedError

    @property
    def continuous_actions(self) -> int:
        """The number of continuous actions."""
        raise NotImplementedError


@dataclass(frozen=True)
class GameSpec:
    """Everything that a model needs to know of a game. Stored in checkpoints, so loading needs no game."""

    agents: tuple[str, ...]
    kinds: tuple[Kind, ...]
    state_size: int = 0  # 0: the game has no global state
    has_positions: bool = False
    has_bystanders: bool = False  # a slot can be `alive` while it does not talk
    size_free: bool = False  # the spaces are the same at every team size
    main_metric: str = "return_per_agent"
    max_steps: int | None = None  # the longest episode, where known

    def to_json(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "GameSpec":
        raise NotImplementedError
