"""`report`: from paths and choices to a `Report`."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...experiment.errors import InputError, unknown_name
from .document import Report
from .finding import find_runs
from .grouping import Section, check_keys, make_sections, select
from .scores import Metric, Standings
from .summaries import COLUMNS

Names = str | Sequence[str]


def report(
    paths: str | os.PathLike | Sequence[str | os.PathLike],
    *,
    metrics: Names = (),
    by: Names = (),
    ignore: Names = (),
    where: Mapping[str, Any] | None = None,
    split: Names | None = None,
    across: str | None = None,
    columns: Names = (),
    title: str | None = None,
) -> Report:
    """Compare the runs in `paths`: runs, sweeps, or folders of them. docs/report.md explains the choices."""
    metrics, by, ignore, columns = map(_names, (metrics, by, ignore, columns))
    split = None if split is None else _names(split)
    if unknown := [name for name in columns if name not in COLUMNS]:
        raise unknown_name("column", unknown[0], COLUMNS)
    if columns and across:
        raise InputError("A table made with --across holds only means, so it takes no --columns.")
    given: list[str | Path] = [
        os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]
    runs, problems = find_runs(given)
    check_keys([*by, *(split or ()), *filter(None, [across])], runs)
    check_keys(ignore, runs, sections=True)
    runs = select(runs, {key: v if isinstance(v, list | tuple) else [v] for key, v in (where or {}).items()})

    known = {name for run in runs for name in run.metrics}
    if unknown := [name for text in metrics if (name := Metric.parse(text, {}).name) not in known]:
        raise unknown_name("metric", unknown[0], known)
    sections = make_sections(runs, split, by, ignore, across)
    results = [(section, _standings(section, metrics)) for section in sections]
    return Report(results, problems, title, columns or None, across)


def _standings(section: Section, chosen: Sequence[str]) -> list[Standings]:
    """On the chosen metrics that the section has. If there are none, on its runs' main metric."""
    evaluated = [run for run in section.runs if run.evaluation]
    main = Counter(run.main_metric for run in evaluated or section.runs if run.main_metric).most_common(1)
    for names in (chosen, [name for name, _ in main]):
        metrics = [Metric.parse(name, section.runs[0].goals) for name in names]
        everyone = [Standings(section.groups, metric) for metric in metrics]
        for name in (standings.metric.name for standings in everyone if not standings.ranked):
            if any(name in run.metrics for run in section.runs):
                section.warnings.append(f"No run of {section.title} has a final {name} that is a number.")
        if found := [standings for standings in everyone if standings.ranked]:
            return found
    return []


def _names(names: Names) -> list[str]:
    """Each item may hold several, with commas between."""
    items = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for item in items for name in item.split(",") if name.strip()))
