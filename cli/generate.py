"""`huddle generate`."""

import shlex
from typing import Annotated

import typer

from .arguments import OverrideArguments, check_keys, check_options
from .output import say
from .runs import RunArgument

MOST_NAMED = 12  # agents


def generate(
    context: typer.Context,
    run: RunArgument,
    out: Annotated[
        str, typer.Option("--out", "-o", metavar="FILE", help="NAME.csv, NAME.parquet or NAME.npz.")
    ],
    overrides: OverrideArguments = None,
    burn_in: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="FILE", help="The first frames of plays. Default: the run's test plays."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
) -> None:
    """Continue plays from their first frames, with goals predicted or set.

    \b
    huddle generate runs/basketball -o plays.csv forecast.play=0
    huddle generate runs/basketball -o cut.csv --from start.csv "forecast.goals={0: [5, 25]}"
    """
    check_options(context, [run, *(overrides or [])])
    check_keys(context, overrides or [])
    from ..analysis.output_file import check_not_input, check_output, write_output
    from ..analysis.run_record import warn_if_unfinished
    from ..supervised.generation import load_forecaster
    from ..supervised.generation.forecast import check_format

    check_not_input(out, burn_in)
    file = check_output(out, force=force)
    check_format(file.suffix)
    forecaster = load_forecaster(run, overrides)
    check_not_input(out, forecaster.config.data)
    warn_if_unfinished(run)
    forecast = forecaster.generate(forecaster.burn_ins(burn_in))
    write_output(file, forecast.as_file(file.suffix), force=force)
    rollouts, plays, frames = forecast.xy.shape[:3]
    say(f"Wrote {shlex.quote(str(file))}: {plays:,} play(s) x {rollouts:,} rollout(s) of {frames:,} frames.")
    if forecast.names is not None:
        agents = [f"{slot} is {name!r}" for slot, name in enumerate(forecast.names[0]) if name]
        more = ", ..." * (len(agents) > MOST_NAMED)
        say(f"Agents{' of the first play' * (plays > 1)}: {', '.join(agents[:MOST_NAMED])}{more}.")
