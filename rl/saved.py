"""What a checkpoint says about a run's game and teams, and their weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..experiment.errors import InputError, unknown_name
from ..experiment.run_folder import RunFolder
from ..pettingzoo_envs.spec import GameSpec
from ..pettingzoo_envs.team_env import Arrays
from .teams import Team


@dataclass(frozen=True)
class SavedTeams:
    folder: RunFolder
    spec: GameSpec
    teams: dict[str, Team]
    weights: dict[str, Arrays]
    config: dict[str, Any]  # of the game and its teams; a cloned policy's is in its checkpoint

    @classmethod
    def load(cls, path: str | Path) -> "SavedTeams":
        folder = RunFolder.open(path)
        checkpoint = folder.checkpoints.load(["weights/*"])
        if checkpoint is None:
            raise InputError(f"The run {path} has no checkpoint yet.")
        if "game" not in checkpoint.state:
            raise InputError(
                f"{path} is a run of the task {folder.read_config()['task']}, which has no game."
            )
        spec, teams = read_lineup(checkpoint.state)
        weights = {team.name: checkpoint.groups[f"weights/{team.name}"] for team in teams}
        config = checkpoint.state.get("config") or folder.read_config()
        return cls(folder, spec, {team.name: team for team in teams}, weights, config)

    def team(self, name: str) -> Team:
        if name not in self.teams:
            raise unknown_name(f"team of {self.folder.path}:", name, self.teams)
        return self.teams[name]


def write_lineup(spec: GameSpec, teams: tuple[Team, ...]) -> dict[str, Any]:
    return {"game": spec.to_json(), "teams": [team.to_json() for team in teams]}


def read_lineup(state: dict[str, Any]) -> tuple[GameSpec, tuple[Team, ...]]:
    return GameSpec.from_json(state["game"]), tuple(map(Team.from_json, state["teams"]))
