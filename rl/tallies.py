"""Figures that a module counts while it plays, and figures for each task. E counts finished episodes."""

from collections.abc import Mapping

import numpy as np

from ..pettingzoo_envs.tasks import metric_name
from ..pettingzoo_envs.team_env import Arrays

MOST_REPORTED_TASKS = 64  # with more, only the totals are reported


class Tallies:
    """One team's counts over the episodes under way."""

    def __init__(self, kinds: Mapping[str, str], prefix: str, slots: list[int], games: int) -> None:
        self.kinds, self.prefix, self.slots = kinds, prefix, slots
        self.sums = np.zeros((1 + len(kinds), games, len(slots)))  # first, the steps that each agent acted

    def add(self, counted: Arrays, acts: np.ndarray) -> None:
        """`counted`: name -> [B, 1, n]. `acts`: [B, N]."""
        acts = acts[:, self.slots]
        self.sums[0] += acts
        for total, name in zip(self.sums[1:], self.kinds, strict=True):
            np.add(total, counted[name][:, 0], out=total, where=acts)

    def finish(self, kept: np.ndarray, ended: np.ndarray) -> tuple[Arrays, Arrays]:
        """The sums and the rates [E, n] of the `kept` games, with NaN for an agent that never acted."""
        steps, *totals = self.sums[:, kept]
        self.sums[:, ended] = 0
        steps[steps == 0] = np.nan
        sums, rates = {}, {}
        for (name, kind), total in zip(self.kinds.items(), totals, strict=True):
            if kind == "rate":
                rates[self.prefix + name] = total / steps
            else:
                sums[self.prefix + name] = total + 0 * steps
        return sums, rates


def mean_where(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Each episode's mean over the `chosen` agents, or NaN if there are none. [E, n] -> [E]."""
    count = chosen.sum(1)
    return np.where(chosen, values, 0).sum(1) / np.where(count, count, np.nan)


def split_by_task(name: str, values: np.ndarray, held: np.ndarray, tasks: tuple[str, ...]) -> Arrays:
    """ "name/task" -> a figure for each episode in which an agent ended on that task.

    `values`: [E, n], or [E, 1] for the whole game. `held`: [E, n], each agent's last task.
    """
    if len(tasks) > MOST_REPORTED_TASKS:
        return {}
    means = {task: mean_where(values, held == index) for index, task in enumerate(tasks)}
    return {f"{name}/{metric_name(task)}": mean[~np.isnan(mean)] for task, mean in means.items()}
