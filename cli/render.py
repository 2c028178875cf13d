"""`huddle render`."""

import shlex
from typing import Annotated

import typer

from .arguments import OverrideArguments, check_keys, check_options, count
from .output import say
from .runs import RunArgument


def render(
    context: typer.Context,
    run: RunArgument,
    out: Annotated[str, typer.Option("--out", "-o", metavar="FILE", help="The file to write: NAME.gif.")],
    overrides: OverrideArguments = None,
    episodes: Annotated[
        int | None,
        typer.Option(parser=count, metavar="N", help="How many to show. Default: one, or a few short ones."),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(parser=count, metavar="N", help="The most steps in all. Default: 200.")
    ] = None,
    width: Annotated[
        int | None, typer.Option(parser=count, metavar="PIXELS", help="From 240 to 2048. Default: fitted.")
    ] = None,
    fps: Annotated[
        float | None, typer.Option(metavar="N", help="Steps a second. Default: 4, or 10 for outside games.")
    ] = None,
    greedy: Annotated[
        bool, typer.Option("--greedy", help="Take the likeliest action, not a sample.")
    ] = False,
    mute: Annotated[bool, typer.Option("--mute", help="Cut the communication channel.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
) -> None:
    """Make a GIF of a run's team at play, or draw a supervised run's predictions.

    \b
    huddle render runs/first -o junction.gif
    huddle render runs/first -o city.gif env.level=city env.n_agents=200 seed=3
    """
    check_options(context, [run, *(overrides or [])])
    check_keys(context, overrides or [])
    from .. import analysis

    numbers = {"episodes": episodes, "steps": steps, "width": width, "fps": fps}
    options = numbers | {"greedy": greedy or None, "mute": mute or None}
    given = {name: value for name, value in options.items() if value is not None}
    file = analysis.render(run, out, overrides, force=force, **given)
    say(f"Wrote {shlex.quote(str(file))} ({file.stat().st_size / 1000:,.0f} KB).")
