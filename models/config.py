"""The settings of a team's model."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ..experiment.errors import unknown_name
from ..experiment.settings import Settings

# Name -> (class in `huddle.models`, description).
BUILT_IN_MODELS = {
    "commnet": ("CommNet", "Agents exchange continuous messages, learned by backpropagation"),
    "independent": ("Independent", "The same network with no channel"),
    "fully_connected": ("FullyConnected", "One dense network over a team of fixed size"),
    "discrete": ("Discrete", "Agents exchange symbols, which are trained as actions"),
    "ic3net": ("IC3Net", "CommNet with a gate: each agent learns when to talk"),
    "tarmac": ("TarMAC", "CommNet with attention: each agent learns whom to listen to"),
    "variational": ("Variational", "A random latent, shared by the team, coordinates its exploration"),
    "shared": ("Shared", "Baseline of variational: the same latent with no randomness"),
    "cloned": ("Cloned", "Baseline of variational: one policy for all agents, with no latent"),
    "hierarchical": ("Hierarchical", "A slow policy picks goals, which gate a fast policy's actions"),
    "recursive": ("Recursive", "A policy for a task that can call itself on the game's other tasks"),
    "task_conditional": ("TaskConditional", "Baseline of recursive: the same network with no calls"),
}
NEED_TASKS = ("recursive", "task_conditional")
OWN_CHANNELS = {"fully_connected": "dense", "discrete": "discrete", "ic3net": "gated", "tarmac": "attention"}
STATE_CRITICS = ("central", "team")  # they read the game's global state
CHOOSING_CHANNELS = ("discrete", "gated")  # their senders make choices, which are trained as actions


class ModelConfig(Settings):
    name: str = "commnet"  # a built-in model, module:Class or file.py:Class
    cell: Literal["mlp", "rnn", "gru", "lstm"] = "mlp"
    width: int = Field(default=64, ge=1, le=4096)
    layers: int = Field(default=1, ge=1, le=16)  # of the encoder
    exchanges: int | None = Field(default=None, ge=0, le=16)  # None: 2 of the MLP's, else 1
    # Where a recurrent cell sits: in every exchange, or once, after the first of the MLP's exchanges.
    memory: Literal["within", "between"] = "within"
    head_layers: int = Field(default=0, ge=0, le=16)
    activation: Literal["relu", "tanh"] = "relu"
    channel: Literal["mean", "local", "dense", "discrete", "gated", "attention"] = "mean"
    range: float = Field(default=5.0, gt=0)  # what is near, to the local channel and to `egocentric`
    max_neighbours: int = Field(default=16, ge=1, le=256)  # the most links of the local channel
    egocentric: bool = False  # messages and memory are read relative to where the agent now stands
    symbols: int = Field(default=10, ge=2, le=4096)  # of the discrete channel
    key_size: int = Field(default=16, ge=1, le=1024)  # of the attention channel's queries and signatures
    attention_heads: int = Field(default=1, ge=1, le=64)
    talk: bool = False  # gives a channel to a model that can do without one, such as variational
    separate_critic: bool = False
    share_weights: bool = True
    agent_heads: bool = False  # each agent has action heads of its own, even if the rest is shared
    agent_ids: bool | None = None  # None: on for outside games that are not size-free
    logit_scale: float = Field(default=0.01, gt=0, le=100)  # the gain of a discrete action head at the start
    latent_size: int = Field(default=8, ge=1, le=4096)  # variational and shared
    latent_steps: int = Field(default=1, ge=1, le=1_000_000)  # variational keeps its noise this long
    kl_weight: float = Field(default=1e-3, ge=0)
    goals: int = Field(default=8, ge=2, le=4096)  # hierarchical
    goal_steps: int = Field(default=4, ge=1, le=1_000_000)  # an agent keeps its goal this long
    task_input: Literal["words", "ids"] = "words"  # recursive and task_conditional
    call_depth: int = Field(default=1, ge=1, le=16)  # calls that may be under way at once
    call_steps: int = Field(default=15, ge=1, le=1_000_000)  # a call is ended after this many env steps
    call_prior: float = Field(default=0.1, gt=0, lt=1)  # an untrained policy's chance to call, not act
    call_bonus: float = 0.02  # extra reward in training, at the end of its ramp
    call_bonus_per: Literal["step", "call"] = "step"  # paid for a step inside a call, or one that begins any
    call_bonus_start: float = Field(default=0.2, ge=0, le=1)  # shares of training
    call_bonus_end: float = Field(default=0.6, ge=0, le=1)
    fine_tune: bool = True  # a called task's decisions are trained on its caller's reward
    options: dict[str, Any] = Field(default_factory=dict)  # for a model of your own

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if ":" not in name and name not in BUILT_IN_MODELS:
            raise unknown_name("model.name", name, BUILT_IN_MODELS)
        return name

    @model_validator(mode="after")
    def _check_ramp(self) -> Self:
        if self.call_bonus_start > self.call_bonus_end:
            raise ValueError(
                f"call_bonus_start={self.call_bonus_start} is above call_bonus_end={self.call_bonus_end}."
            )
        return self

    @model_validator(mode="after")
    def _check_channel(self) -> Self:
        channel = OWN_CHANNELS.get(self.name, self.channel)
        if self.channel not in ("mean", channel):
            raise ValueError(
                f"name={self.name} has the {channel} channel, so it cannot take channel={self.channel}. "
                "Set channel=mean, which is the default, or name=commnet."
            )
        if channel == "attention" and self.width % self.attention_heads:
            raise ValueError(f"attention_heads={self.attention_heads} must divide width={self.width}.")
        return self

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if self.egocentric and self.width % 2:
            raise ValueError(f"egocentric=true turns units in pairs, so width={self.width} must be even.")
        return self

    @property
    def wants_channel(self) -> bool:
        """For a model whose channel is optional. Asking for any but the default is asking for one."""
        return self.talk or self.channel != "mean"

    def head_copies(self, agents: int) -> int | None:
        """How many sets of weights a head has, or None if the agents share one."""
        return agents if self.agent_heads or self.channel == "dense" or not self.share_weights else None

    @property
    def has_mlp_exchanges(self) -> bool:
        return self.cell == "mlp" or self.memory == "between"

    @property
    def passes(self) -> int:
        """How many exchanges one env step has, or would have with a channel."""
        if self.has_mlp_exchanges:
            return 2 if self.exchanges is None else self.exchanges
        return self.exchanges or 1
