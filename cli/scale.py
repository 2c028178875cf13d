"""`huddle scale`."""

import re
import shlex
from typing import Annotated

import typer

from ..experiment.errors import InputError
from .arguments import check_options, count, split_source
from .output import number, print_table, say
from .sweep import OutOption, raise_unless_complete

MAX_EPISODES = 1_000_000


def scale_episodes(text: str) -> int:
    return count(text, MAX_EPISODES)


def scale(
    context: typer.Context,
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="[PRESET|FILE] [KEY=VALUE]...", help="A preset or YAML file, then changes to its config."
        ),
    ],
    agents: Annotated[str, typer.Option(metavar="N,N,...", help="The team sizes, as in 5,20,80.")],
    out: OutOption = None,
    episodes: Annotated[
        int, typer.Option(parser=scale_episodes, metavar="N", help="For each evaluation.")
    ] = 1000,
    metric: Annotated[str | None, typer.Option(help="The score. Default: the game's main metric.")] = None,
    key: Annotated[str, typer.Option(help="The config key of the team size.")] = "env.n_agents",
    parallel: Annotated[
        int, typer.Option(min=1, max=10_000, help="Sizes at once. Neighbours disturb the speed figures.")
    ] = 1,
) -> None:
    """Train at several team sizes, and compare score, speed and memory.

    \b
    huddle scale traffic_junction env.level=city --agents 5,20,80
    """
    check_options(context, arguments)
    source, overrides = split_source(arguments)
    words = agents.replace(",", " ").split()
    if not words or not all(re.fullmatch(r"[1-9][0-9]{0,8}", word) for word in words):
        raise InputError(f"--agents takes team sizes with commas between, as in 5,20,80, not {agents!r}.")
    from ..cluster.sweeps.scale import PLOT, TABLE, run_scale

    options = {"out": out, "parallel": parallel, "episodes": episodes, "metric": metric, "key": key}
    result = run_scale(source, [int(word) for word in words], overrides, **options)
    if result.sizes:
        played = sorted({size for trained in result.sizes for size in trained.scores})
        rows = [
            [
                f"{size.agents:,}",
                *(number(size.scores[n]["mean"]) if n in size.scores else "" for n in played),
                number(size.env_steps_per_second),
                number(size.agent_steps_per_second),
                f"{size.peak_memory_mb:,.0f}",
            ]
            for size in result.sizes
        ]
        say(f"{result.metric} at each team size, on {episodes:,} episodes")
        print_table(
            ["trained", *(f"at {n:,}" for n in played), "env steps/s", "agent steps/s", "peak MB"], rows
        )
    if result.sizes and not result.interrupted:
        say(f"{TABLE} and {PLOT} are in {shlex.quote(result.path)}")
    raise_unless_complete(result.path, result.failed, result.interrupted)
