"""Which agents form which team, and with what model."""

import logging
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from ..experiment.errors import InputError, unknown_name
from ..models.config import BUILT_IN_MODELS, OWN_CHANNELS, ModelConfig
from ..pettingzoo_envs.spec import GameSpec, Kind
from .config import TrainConfig

log = logging.getLogger(__name__)

ONLY_TEAM = "team"


@dataclass(frozen=True)
class Team:
    name: str
    agents: tuple[str, ...]
    model: ModelConfig
    frozen: bool = False

    def members(self, spec: GameSpec) -> list[tuple[Kind, list[int]]]:
        """Each of the team's kinds, with the places of the team's agents among that kind's."""
        agents = set(self.agents)
        places = [
            [place for place, slot in enumerate(kind.slots) if spec.agents[slot] in agents]
            for kind in spec.kinds
        ]
        return [(kind, found) for kind, found in zip(spec.kinds, places, strict=True) if found]

    def slots(self, spec: GameSpec) -> list[int]:
        """The game's slots in the order of the team's agent axis."""
        return [kind.slots[place] for kind, places in self.members(spec) for place in places]

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "model": self.model.model_dump(mode="json")}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Team":
        return cls(data["name"], tuple(data["agents"]), ModelConfig(**data["model"]), data["frozen"])


def split_agents(config: TrainConfig, spec: GameSpec) -> dict[str, tuple[str, ...]]:
    """Team -> its agents. Every agent is in exactly one team."""
    if not config.teams:
        return {ONLY_TEAM: spec.agents}
    team_of: dict[str, str] = {}
    for name, team in config.teams.items():
        for pattern in team.agents or [name]:
            for agent in _matching(pattern, spec.agents, name):
                if team_of.setdefault(agent, name) != name:
                    raise InputError(f"The agent {agent!r} is in two teams: {team_of[agent]} and {name}.")
    if left_out := [agent for agent in spec.agents if agent not in team_of]:
        others = f" and {len(left_out) - 1:,} more" if len(left_out) > 1 else ""
        raise InputError(f"No team holds the agent {left_out[0]!r}{others}. Set teams.NAME.agents.")
    return {name: tuple(agent for agent in spec.agents if team_of[agent] == name) for name in config.teams}


def check_teams(config: TrainConfig, teams: tuple[Team, ...]) -> None:
    """Speak up about settings of a new run that would do nothing, or not what they seem to."""
    for team in teams:
        own = config.teams.get(team.name)
        if own and own.frozen and not (own.init_from or config.init_from):
            log.warning(
                "teams.%s is frozen and has no init_from, so it plays with untrained weights.", team.name
            )
        read_by_others = [other.model.options for other in teams if other.model.name not in BUILT_IN_MODELS]
        unread = [key for key in team.model.options if not any(key in options for options in read_by_others)]
        if unread:
            raise InputError(
                f"model.options.{unread[0]} has no effect: options are for a model of your own, and "
                f"{team.model.name} is built in. Its settings are keys such as model.width."
            )


def check_talk(teams: tuple[Team, ...]) -> None:
    """Only for a run that has yet to begin: one that exists with these settings must still carry on."""
    for model in (team.model for team in teams if team.model.name in BUILT_IN_MODELS):
        if model.exchanges == 0 and model.wants_channel and model.name not in OWN_CHANNELS:
            wish = "model.talk=true" if model.talk else f"model.channel={model.channel}"
            raise InputError(
                f"{wish} has no effect with model.exchanges=0, which leaves no round of messages. "
                "Add model.exchanges=1."
            )


def _matching(pattern: str, agents: tuple[str, ...], team: str) -> list[str]:
    if pattern in agents:
        return [pattern]
    if len(parts := [part.strip() for part in pattern.split(",") if part.strip()]) > 1:
        return [agent for part in parts for agent in _matching(part, agents, team)]
    found = [agent for agent in agents if fnmatchcase(str(agent), pattern)]
    found = found or [agent for agent in agents if str(agent).startswith(pattern)]
    if not found:
        raise unknown_name(f"agent in teams.{team}.agents:", pattern, map(str, agents[:50]))
    return found


def check_positions(model: ModelConfig, spec: GameSpec) -> None:
    if (model.channel == "local" or model.egocentric) and not spec.has_positions:
        key = "egocentric=true" if model.egocentric else "channel=local"
        raise InputError(
            f"model.{key} needs positions, and this game does not give every agent two numbers in "
            'infos[agent]["position"] at reset.'
        )
