"""A run's teams with their weights, and the game in which to play them outside training."""

import reprlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..experiment.config import Overrides, flatten, parse_overrides
from ..experiment.errors import InputError
from ..pettingzoo_envs.adapter import ParallelTeamEnv
from ..pettingzoo_envs.spec import GameSpec
from ..pettingzoo_envs.team_env import Arrays, TeamEnv
from .config import TrainConfig, load_config
from .saved import SavedTeams
from .teams import Team, check_positions, split_agents
from .user_code import UserCode, make_games, warn_if_game_changed

if TYPE_CHECKING:
    from ..models.team_module import TeamModule

MAY_CHANGE = ("env.", "seed", "evaluation.", "resources.cpus", "teams.")


@dataclass(frozen=True)
class Playback:
    """Only `modules` imports torch, so that bad input is refused at once."""

    path: str
    config: TrainConfig
    spec: GameSpec
    teams: tuple[Team, ...]
    weights: dict[str, Arrays]
    python_game: bool
    game_folder: Path | None  # where the files of a user's game are sought
    model_folder: Path | None

    @classmethod
    def open(cls, path: str | Path, overrides: Overrides = None, *, scoring: bool = False) -> "Playback":
        """The run's newest checkpoint. `overrides` may change the game, or anything else in MAY_CHANGE."""
        saved = SavedTeams.load(path)
        config = load_config(saved.config, overrides)
        changed = flatten(parse_overrides(overrides))
        for key in changed:
            if not key.startswith(MAY_CHANGE) or (key.startswith("teams.") and not key.endswith(".agents")):
                raise InputError(
                    f"{key} has no effect on a trained team. Change env.*, seed or evaluation.max_steps."
                )
        if "evaluation.observation_noise" in changed and not scoring:
            raise InputError("Only `huddle eval` takes evaluation.observation_noise.")
        folder = UserCode.read(saved.folder.game_folder()).folder
        game_folder = None if "env.name" in changed else folder
        if "env.name" not in changed:
            warn_if_game_changed(saved.folder, config)
        env = make_games(config, 1, game_folder)
        env.close()
        spec, python_game = env.spec, isinstance(env, ParallelTeamEnv)
        if spec.tasks != saved.spec.tasks:
            raise InputError(
                f"The policy of {path} knows the tasks {reprlib.repr(saved.spec.tasks)} "
                f"({len(saved.spec.tasks)} in all), but this game lists {reprlib.repr(spec.tasks)} "
                f"({len(spec.tasks)} in all). The lists must be the same; the game may set just some of them."
            )
        teams = tuple(
            replace(saved.team(name), agents=agents) for name, agents in split_agents(config, spec).items()
        )
        for team in teams:
            check_positions(team.model, spec)
        return cls(str(path), config, spec, teams, saved.weights, python_game, game_folder, folder)

    def games(self, count: int) -> TeamEnv:
        return make_games(self.config, count, self.game_folder)

    def modules(self, mute: bool = False) -> "dict[str, TeamModule]":
        """Team -> its module, which can act but has no critic. `mute` cuts the channel."""
        from .modules import adopt_weights, build_module

        modules = {}
        for team in self.teams:
            module = modules[team.name] = build_module(team, self.spec, None, self.model_folder)
            adopt_weights(module, self.weights[team.name], self.path)
            if mute:
                module.mute()
        return modules
