"""`Report`: the compared runs, and the files that can be made of them."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...experiment.errors import InputError
from ...experiment.extras import require
from ...pettingzoo_envs.loading_names import built_in_name
from .. import page
from ..output_file import check_output, write_output
from ..page import SERIES, Html
from ..tables import Table, markdown_text
from ..text import listing, plural, printable
from . import spreadsheets, summaries
from .grouping import Section
from .scores import Standings

IMAGES = (".png", ".svg")
SINGLE_FILES = {".html": "report.html", ".md": "report.md", ".csv": "summary.csv"}
FOLDER_FILES = (*SINGLE_FILES.values(), "runs.csv", "comparisons.csv")
CURRICULUM_KEYS = ("env.curriculum", "env.start_rate", "env.ramp_start", "env.ramp_end")  # of built-in games
MOST_WARNINGS = 12  # in one place; the rest are counted
MOST_RUN_METRICS = 24

METHOD = (
    "Final figures come from each run's evaluation. Brackets hold 95% bootstrap intervals over seeds, which "
    "never reach past the seeds themselves and so are too narrow for fewer than 5. IQM is the mean "
    "without the best and the worst quarter of the seeds. Steps and time are medians."
)
CURVES = (
    "Logged in training, where conditions may differ from those of the evaluation. "
    "Lines are means over seeds, and bands are 95% bootstrap intervals. A line is dotted where some of its "
    "seeds stopped short."
)
CONTESTS = (
    "The probability that a run of the row's setting beats a run of the column's, with a tie counting half. "
    "Bold: p is below 0.05 in a two-sided permutation test, which takes at least 4 seeds of each, or 3 "
    "against 5. The tests are not corrected for their number."
)


def planned_files(out: str | Path, *, force: bool) -> dict[Path, str]:
    """Where each file goes, and which it is. InputError if any of them cannot be written."""
    suffix = Path(out).suffix.lower()
    if "://" in str(out) or (suffix in (*IMAGES, *SINGLE_FILES) and not Path(out).is_dir()):
        files = {check_output(out, force=force): SINGLE_FILES.get(suffix, suffix)}
    elif suffix in (".pdf", ".jpg", ".jpeg", ".gif", ".htm", ".json", ".txt", ".tex", ".xlsx"):
        kinds = ", ".join([*SINGLE_FILES, *IMAGES])
        raise InputError(
            f"A report is not written as {suffix}. Name a folder, or a file with one of {kinds}."
        )
    else:
        files = {check_output(Path(out) / name, force=force): name for name in FOLDER_FILES}
    if not {"report.html", *IMAGES}.isdisjoint(files.values()):
        require("analysis", "matplotlib")
    return files


@dataclass(frozen=True)
class Report:
    results: list[tuple[Section, list[Standings]]]  # each section with its metrics
    problems: list[str]  # with runs that are in no section
    title: str | None = None
    columns: Sequence[str] | None = None
    across: str | None = None

    @property
    def warnings(self) -> list[str]:
        return self.problems + [text for result in self.results for text in _warnings(*result)]

    def tables(self, section: Section, metrics: Sequence[Standings]) -> list[tuple[str, Table]]:
        """A section's main tables, each with a line that says what it holds."""
        if self.across:
            return [
                (f"{s.metric.name} ({s.metric.direction})", summaries.two_way_table(section, s, self.across))
                for s in metrics
            ]
        about = "; ".join(f"{standings.metric.name}: {standings.metric.direction}" for standings in metrics)
        return [(about, summaries.main_table(section, metrics, self.columns))] if metrics else []

    def write(self, out: str | Path, *, force: bool = False, along: str = "steps") -> list[Path]:
        """Every file into the folder `out`, or the one that its suffix asks for. `along` is for images."""
        makers: dict[str, Callable[[], bytes]] = {
            "report.html": lambda: self.html().encode(),
            "report.md": lambda: self.markdown().encode(),
            "summary.csv": lambda: spreadsheets.summary_csv(self.results),
            "runs.csv": lambda: spreadsheets.runs_csv(self.results),
            "comparisons.csv": lambda: spreadsheets.contests_csv(self.results),
            ".png": lambda: self.image("png", along),
            ".svg": lambda: self.image("svg", along),
        }
        contents = {path: makers[kind]() for path, kind in planned_files(out, force=force).items()}
        return [write_output(path, content, force=force) for path, content in contents.items()]

    def markdown(self) -> str:
        parts = [f"# {markdown_text(self._title)}", *_bullets(self.problems)]
        for section, metrics in self.results:
            parts += [f"## {markdown_text(section.title)}", *_bullets(_warnings(section, metrics))]
            tables = self.tables(section, metrics)
            for about, table in tables:
                parts += [markdown_text(about), table.markdown()]
            parts += [markdown_text(note) for note in notes(section, tables)]
            for standings in metrics[:1]:
                series = summaries.series_of(section, standings)
                if contests := summaries.contest_table(section, standings, series):
                    parts += [
                        f"Who beats whom on {markdown_text(standings.metric.name)}:",
                        contests.markdown(),
                    ]
        return "\n\n".join([*parts, "## Method", METHOD, CONTESTS]) + "\n"

    def html(self) -> str:
        from ..charts import chart_style

        parts = [page.warnings(capped(self.problems)), page.contents([s.title for s, _ in self.results])]
        with chart_style():
            for number, (section, metrics) in enumerate(self.results):
                parts += [page.heading(section.title, anchor=number), *self._section_html(section, metrics)]
        parts += [page.heading("Method"), page.paragraph(METHOD, quiet=True)]
        runs = sum(len(section.runs) for section, _ in self.results)
        settings = sum(len(section.groups) for section, _ in self.results)
        subtitle = f"{plural(runs, 'run')} in {plural(settings, 'setting')} · {time.strftime('%Y-%m-%d')}"
        return page.page(self._title, subtitle, parts)

    def image(self, kind: str = "png", along: str = "steps") -> bytes:
        """The learning curves of the first metric, along "steps" or "time"."""
        from ..charts import chart_style
        from .curves import image

        if along not in ("steps", "time"):
            raise InputError(f"A curve runs along steps or time, not {along!r}.")
        if len(self.results) > 1:
            titles = listing([section.title for section, _ in self.results])
            raise InputError(
                f"An image shows one section, and these runs make several: {titles}. Choose with --where."
            )
        ((section, metrics),) = self.results
        content, axis = None, "seconds" if along == "time" else section.counts
        if metrics and (logged := _logged_as(section, metrics[0].metric.name)):
            with chart_style():
                lines = _lines(section, summaries.series_of(section, metrics[0]))
                content = image(lines, logged, axis, printable(self.title or section.title), kind)
        if content is None:
            raise InputError(
                "These runs did not log that metric in training, so it has no curve. Try --metric."
            )
        return content

    @property
    def _title(self) -> str:
        return printable(self.title or "Comparison of runs")

    def _section_html(self, section: Section, metrics: list[Standings]) -> Iterator[Html]:
        from .curves import page_chart

        yield page.findings(summaries.verdict(standings) for standings in metrics[:1])
        yield page.warnings(capped(_warnings(section, metrics)))
        tables = self.tables(section, metrics)
        for about, table in tables:
            yield from (page.paragraph(about, quiet=True), page.table(table))
        yield from (page.paragraph(note, quiet=True) for note in notes(section, tables))
        drawn = set()
        for place, standings in enumerate(metrics):
            name, series = standings.metric.name, summaries.series_of(section, metrics[0])
            lines = _lines(section, series)
            legend = sorted((line.series, line.label) for line in lines if line.series < SERIES)
            legend += [(SERIES, f"the other {len(lines) - len(legend):,}")] * (len(lines) > len(legend))
            logged = _logged_as(section, name)
            if logged and logged not in drawn and (chart := page_chart(lines, logged, section.counts)):
                drawn.add(logged)
                yield from (page.heading(f"{logged} in training", 3), page.figure(chart, CURVES, legend))
            if contests := summaries.contest_table(section, standings, series):
                title = f"Who beats whom on {name} ({standings.metric.direction})"
                parts = page.table(contests), page.paragraph(CONTESTS, quiet=True)
                yield from [page.folded(title, *parts)] if place else [page.heading(title, 3), *parts]
        names = [standings.metric.name for standings in metrics]
        evaluated = {name: 0 for run in section.runs for name in run.evaluation}
        shown = sorted(evaluated, key=lambda name: (name not in names, "/" in name))[:MOST_RUN_METRICS]
        yield page.folded("Every run", page.table(summaries.runs_table(section, shown)))
        yield page.folded("Settings", *map(page.table, summaries.settings_tables(section)))


def _logged_as(section: Section, metric: str) -> str | None:
    """The metric's curve. A supervised run may log a test metric under another name, or only its loss."""
    names = (f"validation/{metric}", metric, "validation/loss", "loss")
    return next((name for name in names if any(name in run.rows for run in section.runs)), None)


def _lines(section: Section, series: Sequence[int]) -> list:
    from .curves import Line

    return [
        Line(number, group.label, group.runs) for number, group in zip(series, section.groups, strict=True)
    ]


def _warnings(section: Section, metrics: Sequence[Standings]) -> list[str]:
    gaps = [text for standings in metrics for text in summaries.gaps(section, standings)]
    empty = [] if metrics else [f"The runs of {section.title} have no figures to report."]
    return list(dict.fromkeys(section.warnings + gaps + empty))


def notes(section: Section, tables: Sequence[tuple[str, Table]]) -> list[str]:
    lines = summaries.footnotes([table for _, table in tables])
    game_keys = [key for key in section.keys + section.other_keys if key.startswith("env.")]
    ramps = [key for key in game_keys if key in CURRICULUM_KEYS]
    if ramps and all(
        run.evaluation and built_in_name(str(run.settings.get("env.name"))) for run in section.runs
    ):
        game_keys = [key for key in game_keys if key not in ramps]
        lines.append(
            "The curriculum differs. That bends the curves, but evaluation is at the final difficulty."
        )
    if game_keys:
        lines.append(f"The game itself differs in {listing(game_keys)}, so some settings may have it easier.")
    if section.other_keys:
        lines.append(f"These settings also differ in {listing(section.other_keys, 12)}.")
    return lines


def capped(warnings: list[str]) -> list[str]:
    more = len(warnings) - MOST_WARNINGS
    return [*warnings[:MOST_WARNINGS], f"And {more:,} more like these."] if more > 1 else warnings


def _bullets(warnings: list[str]) -> list[str]:
    return ["\n".join(f"- Warning: {markdown_text(text)}" for text in capped(warnings))] if warnings else []
