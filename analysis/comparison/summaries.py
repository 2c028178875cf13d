"""A section's tables, and its result in words."""

from collections.abc import Sequence
from statistics import median

from ..page import SERIES
from ..run_record import RunRecord, identity
from ..tables import Cell, Table
from ..text import Scale, amount, config_value, duration, listing, natural_order, p_value, plural, share
from .grouping import Group, Section
from .over_seeds import Interval
from .scores import MOST_CONTESTANTS, Score, Standings

COLUMNS = ("seeds", "mean", "iqm", "values", "steps", "time", "runs")
MOST_SHOWN_VALUES = 12
SIGNIFICANCE = 0.05
FOOTNOTES = {
    "‡": "One seed: the interval is over its test episodes or samples, and says nothing of other seeds.",
    "†": "Not evaluated: the mean over the last tenth of training.",
    "§": "Unfinished: the mean over the last tenth of training so far.",
}


def series_of(section: Section, standings: Standings) -> list[int]:
    """Each group's colour. If there are too few for all, the best groups get them."""
    if len(section.groups) <= SERIES:
        return list(range(len(section.groups)))
    places = {id(score.group): place for place, score in enumerate(standings.ranked)}
    return [min(places.get(id(group), SERIES), SERIES) for group in section.groups]


def main_table(section: Section, results: Sequence[Standings], columns: Sequence[str] | None) -> Table:
    """A row for each group. By default, only the first metric has more than its mean."""
    several_seeds = any(len(group.runs) > 1 for group in section.groups)
    chosen = columns or ["seeds", "mean", *["iqm", "values"] * several_seeds, "steps", "time"]
    of_metric = [name for name in chosen if name in ("mean", "iqm", "values")]
    layout = [(name, results[0]) for name in chosen]
    after = max((place + 1 for place, name in enumerate(chosen) if name in of_metric), default=0)
    layout[after:after] = [
        (name, other) for other in results[1:] for name in (of_metric if columns else ["mean"])
    ]

    series, rows = series_of(section, results[0]), []
    for place, group in enumerate(section.groups):
        first, *rest = [group.shown(key) for key in section.keys] or [group.label]
        figures = [_cell(name, group, standings, standings.scores[place]) for name, standings in layout]
        rows.append([Cell(first, swatch=series[place]), *rest, *figures])
    if len(rows) > SERIES:  # a search: what matters is which came first
        order = {id(score.group): place for place, score in enumerate(results[0].ranked)}
        places = sorted(range(len(rows)), key=lambda n: order.get(id(section.groups[n]), len(rows)))
        rows = [rows[place] for place in places]
    named = "mean" not in chosen or (bool(columns) and len(results) > 1)
    header = [_column_name(name, standings, section, named) for name, standings in layout]
    return Table([*(section.keys or ["Setting"]), *header], rows, labels=len(section.keys) or 1)


def two_way_table(section: Section, standings: Standings, across: str) -> Table:
    """The mean, with a column for each value of one key, and a row for each combination of the others."""
    keys = [key for key in section.keys if key != across]
    cells: dict[tuple[str, ...], dict[str, Cell]] = {}
    for group, score in zip(section.groups, standings.scores, strict=True):
        row = cells.setdefault(tuple(map(group.shown, keys)) or (standings.metric.name,), {})
        row[group.shown(across)] = _cell("mean", group, standings, score)
    values = sorted({value for row in cells.values() for value in row}, key=natural_order)
    rows = [[*labels, *(row.get(value, "") for value in values)] for labels, row in cells.items()]
    return Table([*(keys or ["Metric"]), *(f"{across}={value}" for value in values)], rows, len(keys) or 1)


def contest_table(section: Section, standings: Standings, series: Sequence[int]) -> Table | None:
    """The probability that a run of the row's group beats one of the column's."""
    scores = standings.comparable[:MOST_CONTESTANTS]
    if len(scores) < 2:
        return None
    colours = {id(group): number for group, number in zip(section.groups, series, strict=True)}

    def cell(row: int, column: int) -> Cell:
        if row == column:
            return Cell("")
        probability, p = standings.contests[row, column]
        return Cell(share(probability), bold=p < SIGNIFICANCE, shade=2 * probability - 1)

    places = range(len(scores))
    rows = [
        [
            Cell(f"{row + 1}. {score.group.label}", swatch=colours[id(score.group)]),
            *(cell(row, n) for n in places),
        ]
        for row, score in enumerate(scores)
    ]
    return Table(["Setting", *(f"beats {place + 1}" for place in places)], rows)


def verdict(standings: Standings) -> tuple[str, str]:
    """The result as a claim and its grounds. It claims no more than the seeds can bear."""
    name, scale = standings.metric.name, standings.scale
    best, *others = standings.comparable
    where = {"evaluation": "", "training": " late in training", "unfinished": " so far"}[best.source]
    figure = scale(best.mean.value)
    if not others:
        return (
            f"{best.group.label}: {name} is {figure}{where}.",
            f"That is from {plural(len(best.runs), 'seed')}.",
        )
    second, (probability, p) = others[0], standings.contests[0, 1]
    if best.mean.value == second.mean.value:
        tied = [score.group.label for score in standings.comparable if score.mean.value == best.mean.value]
        return f"{plural(len(tied), 'setting')} tie for the best {name}{where}, at {figure}:", "; ".join(
            tied[:6]
        ) + "."
    extreme = "highest" if standings.metric.sign > 0 else "lowest"
    claim = f"{best.group.label} has the {extreme} {name}{where}: {figure}."
    grounds = f"Next is {second.group.label}, at {scale(second.mean.value)}. "
    keys = [key for key in best.group.settings | second.group.settings if key.startswith("env.")]
    if unlike := [key for key in keys if best.group.shown(key) != second.group.shown(key)]:
        grounds += f"Their games differ in {listing(unlike)}. "
    if len(best.runs) == len(second.runs) == 1:
        return claim, grounds + "With one seed of each, the order may be chance."
    seeds = f"{len(best.runs)} against {plural(len(second.runs), 'seed')}"
    grounds += f"A run of the first beats a run of the second with probability {share(probability)} "
    grounds += f"({seeds}, {p_value(p)})"
    if p >= SIGNIFICANCE or probability <= 0.5:
        return claim, grounds + ", so the order may be chance."
    picked = (
        f" That p is not corrected for choosing among {len(others) + 1} settings." if len(others) > 1 else ""
    )
    return claim, f"{grounds}.{picked}"


def footnotes(tables: Sequence[Table]) -> list[str]:
    marks = {cell.aside[-1:] for table in tables for row in table.cells for cell in row}
    return [f"{mark} {text}" for mark, text in FOOTNOTES.items() if mark in marks]


def gaps(section: Section, standings: Standings) -> list[str]:
    """Warnings about the runs that are missing from the final figures."""
    counted = {id(run) for score in standings.ranked for run in score.runs}
    missing = [run for run in section.runs if id(run) not in counted]
    reasons = {
        "Unfinished, and so in the curves but not in the final figures": [
            r.name for r in missing if not r.finished
        ],
        f"Left out of the final figures for having no final {standings.metric.name}": [
            run.name for run in missing if run.finished
        ],
    }
    return [f"{reason}: {listing(names)}." for reason, names in reasons.items() if names]


def runs_table(section: Section, metrics: Sequence[str]) -> Table:
    """Every run with its own evaluation."""
    means = [[run.evaluation.get(name, {}).get("mean") for name in metrics] for run in section.runs]
    scales = [
        Scale(name, [x for row in means if (x := row[n]) is not None]) for n, name in enumerate(metrics)
    ]
    labels = [group.label for group in section.groups for _ in group.runs]
    rows = [
        [
            *(run.name, label, "finished" if run.finished else "unfinished", str(run.seed)),
            *(amount(run.reached()), duration(run.reached("seconds"))),
            *("" if value is None else scale(value) for scale, value in zip(scales, row, strict=True)),
        ]
        for run, label, row in zip(section.runs, labels, means, strict=True)
    ]
    return Table(["Run", "Setting", "State", "Seed", _unit(section), "Time", *metrics], rows, labels=3)


def settings_tables(section: Section) -> list[Table]:
    """The keys that differ along with those in the labels, and the keys that all runs share."""
    first, *others = (run.settings for run in section.runs)
    shared = [
        [key, config_value(value)]
        for key, value in first.items()
        if all(key in other and identity(other[key]) == identity(value) for other in others)
        and value is not None
        and not key.startswith(("wandb.", "checkpoint."))
    ]
    rows = [[group.label, *map(group.shown, section.other_keys)] for group in section.groups]
    differing = [Table(["Setting", *section.other_keys], rows)] if section.other_keys else []
    return [*differing, Table(["Shared by all", "Value"], shared, labels=2)]


def typical(runs: Sequence[RunRecord], along: str | None = None) -> float:
    return median(run.reached(along) for run in runs)


def _unit(section: Section) -> str:
    return section.counts.replace("_", " ").capitalize()


def _column_name(name: str, standings: Standings, section: Section, with_metric: bool) -> str:
    metric = standings.metric.name
    if name in ("iqm", "values"):
        kind = "IQM" if name == "iqm" else "By seed"
        return f"{kind}: {metric}" if with_metric else kind
    return {"mean": metric, "steps": _unit(section)}.get(name, name.capitalize())


def _cell(name: str, group: Group, standings: Standings, score: Score | None) -> Cell:
    runs, scale = score.runs if score else group.runs, standings.scale
    match name:
        case "seeds":
            counted = len(score.runs) if score else 0
            return Cell(str(counted), "" if counted == len(group.runs) else f"of {len(group.runs)}")
        case "steps":
            return Cell(amount(typical(runs)))
        case "time":
            return Cell(duration(typical(runs, "seconds")))
        case "runs":
            return Cell(listing([run.name for run in runs], MOST_SHOWN_VALUES), is_list=True)
    if score is None:
        return Cell("n/a")
    if name == "values":
        more = ", …" if len(score.values) > MOST_SHOWN_VALUES else ""
        return Cell(", ".join(map(scale.bare, score.values[:MOST_SHOWN_VALUES])) + more, is_list=True)
    estimate: Interval = score.mean if name == "mean" else score.iqm
    over_episodes = len(score.runs) == 1 and estimate.low is not None
    mark = {"training": "†", "unfinished": "§"}.get(score.source, "‡" * over_episodes)
    aside = f"{scale.interval(estimate.low, estimate.high)} {mark}".strip()
    return Cell(scale(estimate.value), aside, bold=name == "mean" and standings.is_best(score))
