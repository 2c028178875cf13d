"""The settings of cloning. The game, its teams and the budget follow from the recording unless set."""

import math
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from ...experiment.config import merge
from ...experiment.errors import InputError
from ...experiment.settings import Settings, validate
from ...models.config import BUILT_IN_MODELS, ModelConfig
from ...rl.config import Agents, TrainConfig, load_config
from ..config import SupervisedConfig

PASSES = 30  # over the recording, by default, within these env steps:
FEWEST_STEPS, MOST_STEPS = 200_000, 20_000_000
BATCH_AGENTS = 2560  # agent steps in an update, by default
MOST_BATCH_STEPS = 256
FEWEST_RECURRENT_UPDATES = 1500  # a cell learns rare actions, such as braking, late
FEWEST_WINDOWS = 16  # in an update
SEQUENCE = 40  # steps, unless the episodes are shorter


class ImitationConfig(Settings):
    sequence: int | None = Field(default=None, ge=1, le=1024)  # env steps in a sample; None: fitted
    burn_in: int | None = Field(default=None, ge=0, le=1024)  # earlier steps, which only fill the memory
    draws: int = Field(default=4, ge=2, le=256)  # of what recordings lack: latents, goals, symbols, calls
    value_weight: float = Field(default=0.1, ge=0)


class CriticConfig(Settings):
    """The keys of PPO that decide what the critic estimates."""

    critic: Literal["local", "central", "team"] = "local"
    gamma: float | None = Field(default=None, ge=0, le=1)
    team_reward: float = Field(default=0.0, ge=0, le=1)


class ClonedTeam(Settings):
    agents: Agents = Field(default_factory=list)
    model: dict[str, Any] = Field(default_factory=dict)


class CloneConfig(SupervisedConfig):
    needs_data = "a file of episodes from `huddle record RUN -o FILE`"
    main_metric = "nll"

    env: dict[str, Any] = Field(default_factory=dict)  # laid over the recording's
    model: ModelConfig = Field(default_factory=ModelConfig)
    teams: dict[Annotated[str, Field(pattern=r"^[\w-]{1,64}$")], ClonedTeam] = Field(default_factory=dict)
    algo: CriticConfig = Field(default_factory=CriticConfig)
    imitation: ImitationConfig = Field(default_factory=ImitationConfig)

    def game_config(self) -> TrainConfig:
        """The same teams and game as a run of reinforcement learning would describe them."""
        return load_config(
            self.model_dump(include={"env", "model", "teams", "algo", "seed"}, exclude_unset=True)
        )

    def packed(self, is_new: bool) -> tuple[Self, dict[str, Path]]:
        from ...pettingzoo_envs.loading import pack_game
        from ...pettingzoo_envs.loading_names import built_in_name
        from ...rl.plan import make_plan
        from ...rl.stored_config import portable, resolved
        from ...rl.teams import check_talk, check_teams
        from ..data_source import local_path
        from .recording import Header

        header = Header.read(local_path(self.data or ""))
        recorded = str(header.config["env"].get("name"))
        if "name" not in self.env and not built_in_name(recorded):
            raise InputError(
                f"{self.data} was recorded in a game that is not built in, and a data file never decides "
                f"which code runs. If you trust that name, add env.name={shlex.quote(recorded)}"
            )
        if len(header.lengths) < 3:
            raise InputError(f"{self.data} needs at least 3 episodes: to train, to validate and to test.")
        given = self.model_dump(exclude_unset=True)
        regrouped = any(
            team.agents or name not in header.config["teams"] for name, team in self.teams.items()
        )
        base = header.config | ({"teams": {}} if regrouped else {})
        config = validate(type(self), merge(base, given)).game_config()
        game, files = pack_game(config.env.name, arguments=config.env.arguments)
        plan, _ = make_plan(config)
        check_teams(config, plan.teams)
        if is_new:
            check_talk(plan.teams)
        stored = resolved(portable(plan, game, files))
        filled = {
            "env": stored["env"],
            "model": stored["model"],
            "teams": {
                name: {k: team[k] for k in ClonedTeam.model_fields} for name, team in stored["teams"].items()
            },
            "algo": {key: stored["algo"][key] for key in CriticConfig.model_fields},
        }
        has_memory = any(_may_remember(team.model) for team in plan.teams)
        fitted = self._fitted(header.lengths.tolist(), len(plan.spec.agents), has_memory)
        return validate(type(self), merge(given, fitted) | filled), files

    def _fitted(self, lengths: list[int], agents: int, has_memory: bool) -> dict[str, Any]:
        sequence = self.imitation.sequence or (min(max(lengths), SEQUENCE) if has_memory else 1)
        burn_in = self.imitation.burn_in
        if burn_in is None:
            burn_in = min(sequence // 2, max(0, max(lengths) - sequence)) * has_memory
        batch = self.optim.batch
        if "batch" not in self.optim.model_fields_set:
            affordable = 1 + 64 * BATCH_AGENTS // agents // sequence
            batch = max(
                min(BATCH_AGENTS // agents, MOST_BATCH_STEPS) // sequence, min(FEWEST_WINDOWS, affordable)
            )
        samples = self.samples
        if "samples" not in self.model_fields_set:
            steps = min(max(PASSES * sum(lengths), FEWEST_STEPS), MOST_STEPS)
            samples = max(math.ceil(steps / sequence), FEWEST_RECURRENT_UPDATES * batch * (sequence > 1))
        imitation = {"sequence": sequence, "burn_in": burn_in}
        return {"imitation": imitation, "optim": {"batch": batch}, "samples": samples}


def _may_remember(model: ModelConfig) -> bool:
    holds_choices = model.name in ("hierarchical", "recursive") or model.latent_steps > 1
    return model.cell != "mlp" or holds_choices or model.name not in BUILT_IN_MODELS
