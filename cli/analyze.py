"""`huddle analyze`."""

import logging
import shlex
import time
from typing import Annotated

import typer

from .arguments import OverrideArguments, check_keys, check_options, count
from .output import say
from .runs import RunArgument

log = logging.getLogger(__name__)


def analyze(
    context: typer.Context,
    run: RunArgument,
    overrides: OverrideArguments = None,
    out: Annotated[
        str | None,
        typer.Option("--out", "-o", metavar="FILE", help="Default: reports/analysis-<time>.html."),
    ] = None,
    episodes: Annotated[
        int | None,
        typer.Option(parser=count, metavar="N", help="How many to record. Default: fitted to the game."),
    ] = None,
    clusters: Annotated[
        int | None,
        typer.Option(parser=count, metavar="N", help="Of messages. Default: the number that fits best."),
    ] = None,
    exchange: Annotated[
        int | None, typer.Option(parser=count, metavar="N", help="Only this exchange of each step, from 1.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
) -> None:
    """Write a page on what a team has learned: its messages, latents, goals and calls.

    \b
    huddle analyze runs/first -o first.html
    huddle analyze runs/first env.level=hard --clusters 4
    """
    check_options(context, [run, *(overrides or [])])
    check_keys(context, overrides or [])
    from ..analysis.inspection import document

    out = out or f"reports/analysis-{time.strftime('%Y%m%d-%H%M%S')}.html"
    document.check_page(out, force=force)
    analysis = document.analyze(run, overrides, episodes=episodes, clusters=clusters, exchange=exchange)
    file = analysis.write(out, force=force)
    for team, findings in analysis.findings.items():
        for found in findings:
            say(f"{team}: " * (len(analysis.findings) > 1) + f"{found.claim} {found.grounds}")
    for warning in analysis.warnings:
        log.warning("%s", warning)
    say(f"Wrote {shlex.quote(str(file))}")
