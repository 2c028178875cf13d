"""Each group's final figures on a metric, and how the groups stand against each other."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

from ..page import SERIES
from ..run_record import RunRecord
from ..text import Scale, printable
from .grouping import Group
from .over_seeds import Contest, Interval, bootstrap, contest, interquartile_mean, mean

LOWER_IS_BETTER = re.compile(
    r"(^|[_/])(loss(es)?|errors?|failures?|failed|collisions?|costs?|regret|nll|kl|r?mse|mae|(min_?)?[af]de"
    r"|perplexity|distance|episode_length|steps(?!_per)|memory|out_of_bounds|bots_left|draw)($|[_/])"
)
MOST_CONTESTANTS = SERIES


@dataclass(frozen=True)
class Metric:
    name: str
    sign: int  # 1 if higher is better, else -1

    @classmethod
    def parse(cls, text: str, goals: Mapping[str, str]) -> Self:
        """NAME, NAME:min or NAME:max. Without either, `goals` decides, or else the name."""
        name, _, goal = text.rpartition(":")
        if not name or goal not in ("min", "max"):
            stated = goals.get(text.removeprefix("eval/").removeprefix("validation/"))
            name, goal = text, stated or ("min" if LOWER_IS_BETTER.search(text) else "max")
        return cls(printable(name.removeprefix("eval/")), -1 if goal == "min" else 1)

    @property
    def direction(self) -> str:
        return f"{'higher' if self.sign > 0 else 'lower'} is better"


@dataclass(frozen=True)
class Score:
    """One group on one metric. Its runs are all judged alike, so it never mixes evaluation and training."""

    group: Group
    runs: list[RunRecord]  # those that count
    values: list[float]  # one for each
    source: str  # "evaluation"; else "training" of finished runs, or "unfinished"
    mean: Interval  # over seeds. For a single evaluated run, over its episodes.
    iqm: Interval

    @classmethod
    def of(cls, group: Group, metric: str) -> Self | None:
        evaluated = [run for run in group.runs if metric in run.evaluation]
        if evaluated:
            source, found = "evaluation", [(run, run.evaluation[metric]["mean"]) for run in evaluated]
        else:
            finished = [run for run in group.runs if run.finished]
            source = "training" if finished else "unfinished"
            found = [(run, run.late_mean(metric)) for run in finished or group.runs]
        runs, values = [run for run, v in found if v is not None], [v for _, v in found if v is not None]
        if not runs:
            return None
        average = bootstrap(values, mean)
        if evaluated and len(runs) == 1:
            average = Interval(*runs[0].evaluation[metric].values())
        return cls(group, runs, values, source, average, bootstrap(values, interquartile_mean))


class Standings:
    """The groups of one section on one metric."""

    def __init__(self, groups: Sequence[Group], metric: Metric) -> None:
        self.metric = metric
        self.scores = [Score.of(group, metric.name) for group in groups]  # None: it has no such figure
        known = [score for score in self.scores if score]
        self.scale = Scale(metric.name, [value for score in known for value in score.values])
        self.ranked = sorted(known, key=lambda s: (_soundness(s), -metric.sign * s.mean.value))
        # Training figures come from easier games or seen data, so they never compete with evaluations.
        self.comparable = [score for score in self.ranked if score.source == self.ranked[0].source]

    def is_best(self, score: Score) -> bool:
        values = [other.mean.value for other in self.comparable]
        return (
            len(set(values)) > 1 and score.source == self.ranked[0].source and score.mean.value == values[0]
        )

    @cached_property
    def contests(self) -> dict[tuple[int, int], Contest]:
        """By the places of two groups in `comparable`, for the best of them."""
        signed = [
            [self.metric.sign * v for v in score.values] for score in self.comparable[:MOST_CONTESTANTS]
        ]
        contests = {}
        for first, second in combinations(range(len(signed)), 2):
            result = contests[first, second] = contest(signed[first], signed[second])
            contests[second, first] = Contest(1 - result.probability, result.p)
        return contests


def _soundness(score: Score) -> int:
    return ("evaluation", "training", "unfinished").index(score.source)
