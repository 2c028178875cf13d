"""`huddle report`."""

import logging
import shlex
import time
from typing import Annotated, Any, Literal

import typer

from ..experiment.errors import InputError
from .output import print_table, say

log = logging.getLogger(__name__)

SHOWN_ROWS = 30


def _several(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=f"{metavar},...", help=text)


def report(
    paths: Annotated[
        list[str], typer.Argument(metavar="RUN_OR_SWEEP...", help="Runs, sweeps, or folders that hold them.")
    ],
    out: Annotated[
        str | None,
        typer.Option(
            "--out",
            "-o",
            metavar="PATH",
            help="A folder, or one .html, .md, .csv, .png or .svg file. Default: reports/report-<time>.",
        ),
    ] = None,
    metric: Annotated[
        list[str] | None,
        _several(
            "NAME",
            "NAME:min or NAME:max says which way is better. Default: the main metric.",
            "--metric",
            "--metrics",
        ),
    ] = None,
    by: Annotated[list[str] | None, _several("KEY", "Group by these keys. Default: all that differ.")] = None,
    ignore: Annotated[list[str] | None, _several("KEY", "Pool runs that differ in these keys.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only these runs. May be repeated.")
    ] = None,
    split: Annotated[
        list[str] | None, _several("KEY", "A section for each value, or `none`. Default: each game or task.")
    ] = None,
    across: Annotated[
        str | None, typer.Option(metavar="KEY", help="A two-way table, with a column for each value.")
    ] = None,
    columns: Annotated[
        list[str] | None, _several("NAME", "Of seeds, mean, iqm, values, steps, time and runs.")
    ] = None,
    along: Annotated[Literal["steps", "time"], typer.Option(help="The x axis of an image.")] = "steps",
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="Of the page or image.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Compare runs over their seeds: learning curves, intervals, and who beats whom.

    \b
    huddle report runs
    huddle report runs/search --metric failure_rate,cars_completed -o report
    huddle report runs --where env.level=hard --by model.name --across model.cell -o table.md
    huddle report runs/a runs/b -o curve.png
    """
    from ..analysis.comparison import compare, document

    wanted = _conditions(where or [])
    out = out or f"reports/report-{time.strftime('%Y%m%d-%H%M%S')}"
    document.planned_files(out, force=force)
    result = compare.report(
        paths,
        metrics=metric or (),
        by=by or (),
        ignore=ignore or (),
        where=wanted,
        split=[] if split == ["none"] else split or None,
        across=across,
        columns=columns or (),
        title=title,
    )
    files = result.write(out, force=force, along=along)
    for section, metrics in result.results:
        tables = result.tables(section, metrics)
        for about, table in tables:
            say(f"{section.title}: {about}")
            print_table(table.header, [[cell.plain for cell in row] for row in table.cells[:SHOWN_ROWS]])
            if len(table.rows) > SHOWN_ROWS:
                say(f"  and {len(table.rows) - SHOWN_ROWS:,} more")
        for note in document.notes(section, tables):
            say(f"  {note}")
    for warning in document.capped(result.warnings):
        log.warning("%s", warning)
    say(f"Wrote {shlex.join(map(str, files))}")


def _conditions(items: list[str]) -> dict[str, list[Any]]:
    """A key that is given twice may have either value."""
    from ..experiment.yaml_text import parse_value

    wanted: dict[str, list[Any]] = {}
    for item in items:
        key, equals, text = item.partition("=")
        if not equals:
            raise InputError(f"--where takes KEY=VALUE, as in env.level=hard, not {item!r}.")
        wanted.setdefault(key.strip(), []).append(parse_value(text, f"--where {key}"))
    return wanted
