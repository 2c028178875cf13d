"""Settings ranked by their mean over seeds, and tables as CSV."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ...experiment.spreadsheet_text import inert
from ...experiment.statistics import mean_interval
from .folder import Trial
from .search import SEED


@dataclass(frozen=True)
class Setting:
    """The trials that differ only in their seed."""

    parameters: dict[str, Any]
    trials: list[Trial]
    seeds: int = 0  # behind `mean`
    mean: float | None = None
    low: float | None = None  # the 95% interval over seeds, given two or more
    high: float | None = None

    @property
    def finished(self) -> int:
        return sum(trial.state == "finished" for trial in self.trials)


def rank(trials: Iterable[Trial], score: Callable[[Trial], float | None], sign: int) -> list[Setting]:
    """Best first. Settings that lost a trial come after those that did not: their survivors flatter them."""
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(json.dumps(_unseeded(trial), sort_keys=True, default=str), []).append(trial)

    def order(setting: Setting) -> tuple:
        lost = setting.finished < len(setting.trials)
        return setting.mean is None, not setting.finished, lost, -sign * (setting.mean or 0)

    return sorted((_summarize(group, score) for group in groups.values()), key=order)


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in [header, *rows])
    return text.getvalue().encode()


def _summarize(trials: list[Trial], score: Callable[[Trial], float | None]) -> Setting:
    counted = [t for t in trials if t.state == "finished"] or [t for t in trials if t.state == "stopped"]
    by_seed = {trial.parameters.get(SEED): score(trial) for trial in counted}  # a repeated draw counts once
    scores = [value for value in by_seed.values() if value is not None]
    if len(scores) < 2:
        return Setting(_unseeded(trials[0]), trials, len(scores), *scores)
    if len(set(scores)) == 1:  # else scores of exactly 1 would be taken for coin tosses
        return Setting(_unseeded(trials[0]), trials, len(scores), *[scores[0]] * 3)
    return Setting(_unseeded(trials[0]), trials, len(scores), **mean_interval(scores))


def _unseeded(trial: Trial) -> dict[str, Any]:
    return {key: value for key, value in trial.parameters.items() if key != SEED}
