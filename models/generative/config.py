"""The settings of a generative model of tracks. Imports no torch."""

from typing import Any, Literal

from pydantic import Field, model_validator

from ...experiment.settings import Settings

# The sizes in the talk by Zheng, Yue and others. `layers` is 2 and `goal_width` 200 in all four.
TALK_SIZES = {
    "rnn_gauss": {"width": 250, "memory": 900},
    "vrnn_single": {"width": 250, "memory": 900, "latent": 80},
    "vrnn_indep": {"width": 200, "memory": 250, "latent": 16},
    "macro_vrnn": {"width": 200, "memory": 200, "latent": 16},
}


class GenerativeModelConfig(Settings):
    name: Literal["macro_vrnn", "vrnn_indep", "vrnn_single", "rnn_gauss"] = "macro_vrnn"
    design: Literal["relative", "talk"] = "relative"  # "talk" also brings the talk's sizes as defaults
    width: int = Field(default=64, ge=1, le=4096)  # of the encoder, prior and decoder
    memory: int = Field(default=48, ge=1, le=4096)  # of the GRU
    layers: int = Field(default=1, ge=1, le=8)  # of the GRU
    latent: int = Field(default=4, ge=1, le=1024)
    goal_width: int = Field(default=96, ge=1, le=4096)  # of the macro-policy
    goal_kind: Literal["cell", "label"] = "cell"  # a place for each agent, or the data's label of a sequence
    places: bool = True  # whether agents know where on the field they are. If not, cells move with an agent
    others: bool = True  # whether the ball and the defence are seen in the burn-in

    @model_validator(mode="before")
    @classmethod
    def _talk_sizes(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("design") == "talk":
            sizes = TALK_SIZES.get(str(given.get("name", "macro_vrnn")), {})
            return {"layers": 2, "goal_width": 200, **sizes, **given}
        return given

    @property
    def has_goals(self) -> bool:
        return self.name == "macro_vrnn"

    @property
    def has_latent(self) -> bool:
        return self.name != "rnn_gauss"

    @property
    def per_agent(self) -> bool:
        """Whether each agent has a memory and a latent of its own, or the team has one."""
        return self.name in ("macro_vrnn", "vrnn_indep")
