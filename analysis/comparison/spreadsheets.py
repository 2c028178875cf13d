"""A report's figures as CSV: one observation a row, at full precision."""

from collections.abc import Sequence
from typing import Any

from ...cluster.sweeps.ranking import as_csv
from ..run_record import identity
from .grouping import Group, Section
from .scores import Standings
from .summaries import typical

Results = Sequence[tuple[Section, Sequence[Standings]]]


def summary_csv(results: Results) -> bytes:
    """A row for each group and metric."""
    keys = _keys(results)
    rows = [
        [
            *(section.title, score.group.label, *_values(score.group, keys)),
            *(standings.metric.name, "higher" if standings.metric.sign > 0 else "lower", score.source),
            *(len(score.runs), *score.mean, "seeds" if len(score.runs) > 1 else "episodes", *score.iqm),
            *_progress(section, typical(score.runs), typical(score.runs, "seconds")),
        ]
        for section, metrics in results
        for standings in metrics
        for score in filter(None, standings.scores)
    ]
    figures = ["seeds", "mean", "low", "high", "interval_over", "iqm", "iqm_low", "iqm_high"]
    header = ["section", "setting", *keys, "metric", "better", "source", *figures]
    return as_csv([*header, "env_steps", "samples", "seconds"], rows)


def runs_csv(results: Results) -> bytes:
    """A row for each run, with every figure of its evaluation."""
    keys = _keys(results)
    names = list({name: 0 for section, _ in results for run in section.runs for name in run.evaluation})
    rows = [
        [
            *(section.title, group.label, *_values(group, keys), run.name, run.seed, run.finished),
            *_progress(section, run.reached(), run.reached("seconds")),
            *(run.evaluation.get(name, {}).get("mean") for name in names),
        ]
        for section, _ in results
        for group in section.groups
        for run in group.runs
    ]
    header = ["section", "setting", *keys, "run", "seed", "finished", "env_steps", "samples", "seconds"]
    return as_csv([*header, *(f"eval/{name}" for name in names)], rows)


def contests_csv(results: Results) -> bytes:
    """A row for each ordered pair of groups."""
    rows = [
        [section.title, standings.metric.name, *(standings.comparable[n].group.label for n in pair), *contest]
        for section, metrics in results
        for standings in metrics
        for pair, contest in sorted(standings.contests.items())
    ]
    return as_csv(["section", "metric", "setting", "against", "probability", "p"], rows)


def _keys(results: Results) -> list[str]:
    keys = (key for section, _ in results for key in section.keys + section.other_keys)
    return [key for key in dict.fromkeys(keys) if key not in ("seed", "samples")]  # columns of their own


def _values(group: Group, keys: Sequence[str]) -> list[Any]:
    values = (group.settings.get(key, group.runs[0].settings.get(key)) for key in keys)
    return [identity(value) if isinstance(value, list | dict) else value for value in values]


def _progress(section: Section, count: float, seconds: float) -> list[float | None]:
    return [round(count), None, seconds] if section.counts == "env_steps" else [None, round(count), seconds]
