"""Adds up each episode's returns while games are played."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from ..pettingzoo_envs.spec import GameSpec
from ..pettingzoo_envs.team_env import Arrays, Outcome, View
from .tallies import Tallies, mean_where, split_by_task
from .teams import Team


class EpisodeLog:
    def __init__(
        self, spec: GameSpec, teams: tuple[Team, ...], games: int, tallies: Mapping[str, Mapping[str, str]]
    ) -> None:
        """`tallies`: for each team, what its module counts."""
        self.returns = np.zeros((games, len(spec.agents)))  # of the episodes under way
        self.lengths = np.zeros(games, np.int64)
        self._slots: dict[str, slice | list[int]] = {"": slice(None)}
        if len(teams) > 1:
            self._slots |= {f"{team.name}/": team.slots(spec) for team in teams}
        self._finished: dict[str, list[np.ndarray]] = defaultdict(list)
        self._task_names = spec.tasks
        self._tasks = np.full(self.returns.shape, -1)  # each agent's, when it last acted
        self._tallies = {
            team.name: Tallies(
                tallies[team.name], f"{team.name}/" * (len(teams) > 1), team.slots(spec), games
            )
            for team in teams
            if tallies[team.name]
        }
        self._by_task: dict[str, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)

    def running(self) -> Arrays:
        """The arrays that hold the episodes under way."""
        arrays = {"returns": self.returns, "lengths": self.lengths}
        arrays |= {f"tallies/{team}": tallies.sums for team, tallies in self._tallies.items()}
        return arrays | ({"tasks": self._tasks} if self._task_names else {})

    def before_step(self, view: View, tallies: Mapping[str, Arrays]) -> None:
        """`tallies`: for each team, what its module counted in this step."""
        if view.task is not None:
            np.copyto(self._tasks, view.task, where=view.acts)
        for team, counted in self._tallies.items():
            counted.add(tallies[team], view.acts)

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
        if self._task_names:
            returns, tasks = self.returns[kept], self._tasks[kept]
            success = np.nan_to_num(figures.get("success_rate", np.zeros(len(tasks))))
            self._by_task["success_rate"].append((success[:, None], tasks))
            self._by_task["return_per_agent"].append((returns, tasks))
        for tallies in self._tallies.values():
            sums, rates = tallies.finish(kept, ended)
            figures |= {
                name: mean_where(values, ~np.isnan(values)) for name, values in (sums | rates).items()
            }
            for name, values in rates.items() if self._task_names else ():
                self._by_task[name].append((values, self._tasks[kept][:, tallies.slots]))
        for name, values in figures.items():
            self._finished[name].append(values[~np.isnan(values)])  # NaN: this episode did not report it
        self.returns[ended], self.lengths[ended], self._tasks[ended] = 0, 0, -1

    def take(self) -> Arrays:
        """Name -> a figure for each episode that finished since the last call."""
        finished = {name: np.concatenate(parts) for name, parts in self._finished.items()}
        for name, parts in self._by_task.items():
            values, held = map(np.concatenate, zip(*parts, strict=True))
            finished |= split_by_task(name, values, held, self._task_names)
        self._finished.clear()
        self._by_task.clear()
        return {name: values for name, values in finished.items() if len(values)}


def join_episodes(parts: list[Arrays]) -> Arrays:
    names = dict.fromkeys(name for part in parts for name in part)
    joined = {name: np.concatenate([part[name] for part in parts if name in part]) for name in names}
    if "success_rate" in joined:  # an episode that was cut, or that reported nothing, is no success
        silent = len(joined["episode_length"]) - len(joined["success_rate"])
        joined["success_rate"] = np.pad(joined["success_rate"], (0, silent))
        return joined
    return {name: values for name, values in joined.items() if not name.startswith("success_rate/")}
