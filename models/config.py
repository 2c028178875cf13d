"""The settings of a team's model."""

from typing import Any, Literal

from pydantic import Field, field_validator

from ..experiment.errors import unknown_name
from ..experiment.settings import Settings

# Name -> (class in `huddle.models`, description).
BUILT_IN_MODELS = {
    "commnet": ("CommNet", "Agents exchange continuous messages, learned by backpropagation"),
    "independent": ("Independent", "The same network with no channel"),
}


class ModelConfig(Settings):
    name: str = "commnet"  # a built-in model, module:Class or file.py:Class
    cell: Literal["mlp", "rnn", "gru", "lstm"] = "mlp"
    width: int = Field(default=64, ge=1, le=4096)
    layers: int = Field(default=1, ge=1, le=16)  # of the encoder
    exchanges: int | None = Field(default=None, ge=0, le=16)  # None: 2 with the MLP cell, else 1
    head_layers: int = Field(default=0, ge=0, le=16)
    activation: Literal["relu", "tanh"] = "relu"
    channel: Literal["mean", "local"] = "mean"
    range: float = Field(default=5.0, gt=0)  # of the local channel, as a Chebyshev distance
    max_neighbours: int = Field(default=16, ge=1, le=256)  # the most links of the local channel
    separate_critic: bool = False
    share_weights: bool = True
    agent_ids: bool | None = None  # None: on for outside games that are not size-free
    options: dict[str, Any] = Field(default_factory=dict)  # for a model of your own

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if ":" not in name and name not in BUILT_IN_MODELS:
            raise unknown_name("model.name", name, BUILT_IN_MODELS)
        return name

    @property
    def passes(self) -> int:
        """How often the cell runs in one env step."""
        if self.cell == "mlp":
            return 2 if self.exchanges is None else self.exchanges
        return self.exchanges or 1
