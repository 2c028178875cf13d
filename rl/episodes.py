"""Adds up each episode's returns while games are played."""

from collections import defaultdict

import numpy as np

from ..pettingzoo_envs.spec import GameSpec
from ..pettingzoo_envs.team_env import Arrays, Outcome
from .teams import Team


class EpisodeLog:
    def __init__(self, spec: GameSpec, teams: tuple[Team, ...], games: int) -> None:
        self.returns = np.zeros((games, len(spec.agents)))  # of the episodes under way
        self.lengths = np.zeros(games, np.int64)
        self._slots: dict[str, slice | list[int]] = {"": slice(None)}
        if len(teams) > 1:
            self._slots |= {f"{team.name}/": team.slots(spec) for team in teams}
        self._finished: dict[str, list[np.ndarray]] = defaultdict(list)

    def add(self, outcome: Outcome) -> None:
        self.returns += outcome.rewards
        self.lengths += 1

    def finish(self, ended: np.ndarray, metrics: Arrays, counted: np.ndarray | None = None) -> None:
        """Close the episodes where `ended` [B] is set, and keep the figures of all or the `counted` ones."""
        kept = ended if counted is None else ended & counted
        figures = {name: values[kept] for name, values in metrics.items()}
        figures["episode_length"] = self.lengths[kept]
        for prefix, slots in self._slots.items():
            returns = self.returns[kept][:, slots]
            figures |= {f"{prefix}team_return": returns.sum(1), f"{prefix}return_per_agent": returns.mean(1)}
        for name, values in figures.items():
            self._finished[name].append(values[~np.isnan(values)])  # NaN: this episode did not report it
        self.returns[ended], self.lengths[ended] = 0, 0

    def take(self) -> Arrays:
        """Name -> a figure for each episode that finished since the last call."""
        finished = {name: np.concatenate(parts) for name, parts in self._finished.items()}
        self._finished.clear()
        return {name: values for name, values in finished.items() if len(values)}


def join_episodes(parts: list[Arrays]) -> Arrays:
    names = dict.fromkeys(name for part in parts for name in part)
    joined = {name: np.concatenate([part[name] for part in parts if name in part]) for name in names}
    if "success_rate" in joined:  # an episode that was cut, or that reported nothing, is no success
        silent = len(joined["episode_length"]) - len(joined["success_rate"])
        joined["success_rate"] = np.pad(joined["success_rate"], (0, silent))
    return joined
