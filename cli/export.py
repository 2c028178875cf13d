"""`huddle export`."""

import shlex
from typing import Annotated

import typer

from .output import say
from .runs import RunArgument


def export(
    run: RunArgument,
    out: Annotated[
        str, typer.Option("--out", "-o", metavar="DIR", help="A new or empty folder, or a bucket URI.")
    ],
    team: Annotated[str | None, typer.Option(metavar="NAME", help="Only this team. Default: all.")] = None,
) -> None:
    """Write a run's policy as ONNX and safetensors, to play without Huddle."""
    from ..rl.export import export_policy

    for exported in export_policy(run, out, team)["teams"].values():
        agents = sum(len(kind["agents"]) for kind in exported["kinds"].values())
        size = "any team size" if exported["any_team_size"] else f"a team of {agents:,}"
        gap = exported["checked_difference"]
        say(f"Wrote {exported['graph']}, for {size}. In a check, it differed from the model by {gap:.1g}.")
    say(f"The export is in {shlex.quote(out)}. Its README.txt describes the inputs and outputs.")
