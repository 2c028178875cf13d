"""The settings of a training run. Imports neither torch nor Ray, so that a mistake is reported at once."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticSerializationError, to_jsonable_python

from ..experiment.config import Overrides, RunConfig, Source, Text, merge, read_config
from ..experiment.errors import InputError
from ..experiment.settings import Settings, validate
from ..models.config import ModelConfig
from .presets import PRESET_FOLDER

MAX_EPISODES = 10_000_000


def episode_count(episodes: float) -> int:
    if not 1 <= episodes <= MAX_EPISODES or episodes % 1:
        raise InputError(f"The number of episodes must be from 1 to {MAX_EPISODES:,}, not {episodes}.")
    return int(episodes)


def _as_name(value: Any) -> Any:
    """A factory or class passed in Python becomes a name that workers can import."""
    if not callable(value) and not hasattr(value, "reset"):  # `name_of` says why an instance will not do
        return value
    from ..pettingzoo_envs.loading import name_of

    return name_of(value)


class EnvConfig(Settings):
    """Any other key goes to the game's constructor."""

    model_config = ConfigDict(extra="allow")

    name: Annotated[str, BeforeValidator(_as_name)]
    wrappers: list[str | dict[str, Any]] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check_arguments(self) -> Self:
        for key, value in self.arguments.items():
            try:
                to_jsonable_python(value)
            except PydanticSerializationError:
                raise InputError(
                    f"env.{key} is a {type(value).__name__}, which a config cannot hold. Give numbers, text, "
                    "lists or dicts, or pass a function that makes the game as env.name."
                ) from None
        return self

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class AlgoConfig(Settings):
    """One iteration plays `games` x `rollout` env steps, however many runners and learners share it."""

    name: Literal["ppo", "reinforce", "supervised"] = "ppo"
    critic: Literal["local", "central", "team"] = "local"
    games: int | None = Field(default=None, ge=1, le=1_000_000)  # None: fitted to the game and the budget
    rollout: int = Field(default=32, ge=1, le=100_000)
    sequence: int | None = Field(default=None, ge=1, le=1024)  # steps of backpropagation through memory
    epochs: int = Field(default=4, ge=1, le=1000)
    minibatches: int = Field(default=4, ge=1, le=100_000)
    gamma: float | None = Field(default=None, ge=0, le=1)  # None: fitted to the game's time limit
    gae_lambda: float = Field(default=0.9, ge=0, le=1)
    team_reward: float = Field(default=0.0, ge=0, le=1)  # 0: each agent's own reward; 1: the team's mean
    shaping: float = Field(default=0.0, ge=0)  # the weight of the game's training aid, where it has one
    optimiser: Literal["adam", "soap", "rmsprop"] | None = None  # None: RMSProp for REINFORCE, else Adam
    clip: float = Field(default=0.2, gt=0)
    lr: float = Field(default=2e-3, gt=0)
    lr_final: float = Field(default=0.0, ge=0)
    entropy: float = Field(default=0.01, ge=0)
    entropy_final: float = Field(default=0.0, ge=0)
    value_weight: float = Field(default=0.5, ge=0)
    stability: float = Field(default=0.0, ge=0)  # the weight of KL(policy || policy on noisy observations)
    stability_noise: float = Field(default=0.3, gt=0)  # in units of each feature's spread
    max_grad_norm: float = Field(default=0.5, gt=0)

    @model_validator(mode="after")
    def _check_sequence(self) -> Self:
        if self.sequence and self.rollout % self.sequence:
            raise ValueError(f"sequence={self.sequence} must divide rollout={self.rollout}.")
        return self

    def lr_at(self, progress: float) -> float:
        return self.lr + progress * (self.lr_final - self.lr)

    def entropy_at(self, progress: float) -> float:
        return self.entropy + progress * (self.entropy_final - self.entropy)


Agents = Annotated[list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str | int) else v)]


class TeamConfig(Settings):
    # Names, prefixes or patterns such as "red_*". By default, the team's own name as a prefix.
    agents: Agents = Field(default_factory=list)
    model: dict[str, Any] = Field(default_factory=dict)  # laid over the run's `model`
    frozen: bool = False
    init_from: Text | None = None
    init_team: Text | None = None  # which team of that run, if not the one of the same name


class SpeedConfig(Settings):
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: Literal["auto", True, False] = "auto"


class EvaluationConfig(Settings):
    episodes: int | None = Field(default=None, ge=0, le=MAX_EPISODES)  # after training; None: fitted; 0: none
    max_steps: int = Field(default=10_000, ge=1)  # cuts an outside game's episodes
    observation_noise: float = Field(default=0.0, ge=0)  # in units of each feature's spread


class TrainConfig(RunConfig):
    env: EnvConfig
    steps: int = Field(default=2_000_000, ge=1, le=10**13)
    model: ModelConfig = Field(default_factory=ModelConfig)
    algo: AlgoConfig = Field(default_factory=AlgoConfig)
    teams: dict[Annotated[str, Field(pattern=r"^[\w-]{1,64}$")], TeamConfig] = Field(default_factory=dict)
    speed: SpeedConfig = Field(default_factory=SpeedConfig)
    evaluation: EvaluationConfig = Field(default_factory=EvaluationConfig)

    @model_validator(mode="after")
    def _check_teams(self) -> Self:
        for name in self.teams:
            self.model_of(name)
        if self.teams and all(team.frozen for team in self.teams.values()):
            raise InputError("Every team is frozen, so there is nothing to train.")
        return self

    def model_of(self, team: str, base: Mapping[str, Any] | None = None) -> ModelConfig:
        """A team's model: its own keys over the run's, over `base`, over the defaults."""
        own = self.teams[team].model if self.teams else {}
        given = merge(self.model.model_dump(exclude_unset=True), own)
        return validate(ModelConfig, merge(base or {}, given), f"teams.{team}.model" if own else "model")


TrainSource = Source | TrainConfig | Callable[..., Any]


def load_config(source: TrainSource, overrides: Overrides = None) -> TrainConfig:
    """Read a preset, YAML file, dict or game factory, lay `overrides` over it, and check every key."""
    if isinstance(source, TrainConfig):
        source = source.model_dump(exclude_unset=True)
    elif isinstance(source, os.PathLike):
        source = Path(source)
    elif not isinstance(source, str | Mapping | None):
        source = {"env": {"name": source}}
    data = read_config(source, overrides, PRESET_FOLDER)
    if "env" not in data:
        raise InputError("No game was named. Give a preset (see `huddle list`), a YAML file, or env.name=...")
    if callable(data["env"]):
        data["env"] = {"name": data["env"]}
    if isinstance(data.get("model"), dict) and "name" in data["model"]:
        data["model"]["name"] = _as_name(data["model"]["name"])
    return validate(TrainConfig, data)
