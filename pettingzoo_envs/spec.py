"""What a game looks like from outside: its agents, their spaces and what else it offers."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from gymnasium import Space

from .spaces import space_from_json, space_to_json
from .spaces_actions import ActionCodec
from .spaces_observations import ObservationCodec


@dataclass(frozen=True)
class Kind:
    """The agents of a game that have the same spaces."""

    name: str
    slots: tuple[int, ...]  # rising indices into `GameSpec.agents`
    observation_space: Space
    action_space: Space
    has_action_masks: bool = False  # the game may forbid some discrete actions

    @cached_property
    def observation_codec(self) -> ObservationCodec:
        return ObservationCodec(self.observation_space)

    @cached_property
    def action_codec(self) -> ActionCodec:
        return ActionCodec(self.action_space)

    @property
    def observation_parts(self) -> dict[str, tuple[tuple[int, ...], str]]:
        """Part -> (shape, dtype) of one agent's encoded observation, for the parts that it has.

        "bits": uint8 [D] of 0 and 1. "floats": float32 [D].
        "image0", "image1", ...: uint8 (0 to 255) or float32 [H, W, C], with H and W at least 16.
        """
        return self.observation_codec.parts

    @property
    def discrete_actions(self) -> tuple[int, ...]:
        """The number of options of each discrete action."""
        return self.action_codec.discrete

    @property
    def continuous_actions(self) -> int:
        """The number of continuous actions."""
        return self.action_codec.continuous

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "slots": [int(slot) for slot in self.slots],
            "observation_space": space_to_json(self.observation_space),
            "action_space": space_to_json(self.action_space),
            "has_action_masks": self.has_action_masks,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Kind":
        spaces = space_from_json(data["observation_space"]), space_from_json(data["action_space"])
        return cls(data["name"], tuple(data["slots"]), *spaces, data["has_action_masks"])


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
    tasks: tuple[str, ...] = ()  # what `View.task` indexes; each is words with one space between
    held_out_tasks: tuple[str, ...] = ()  # those that training never sets, and no policy may call
    lower_is_better: bool = False  # of `main_metric`

    def to_json(self) -> dict[str, Any]:
        data = {field.name: getattr(self, field.name) for field in fields(self)}
        return data | {"agents": list(self.agents), "kinds": [kind.to_json() for kind in self.kinds]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "GameSpec":
        kinds = tuple(Kind.from_json(kind) for kind in data["kinds"])
        tuples = {name: tuple(value) for name, value in data.items() if isinstance(value, list)}
        values: dict[str, Any] = data | tuples | {"kinds": kinds}
        return cls(**values)
