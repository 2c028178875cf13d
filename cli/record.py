"""`huddle record`."""

import shlex
from typing import Annotated

import typer

from .arguments import OverrideArguments, check_keys, check_options, count
from .output import counted, say
from .runs import RunArgument


def record(
    context: typer.Context,
    run: RunArgument,
    out: Annotated[str, typer.Option("--out", "-o", metavar="FILE", help="A new file, such as demos.npz.")],
    overrides: OverrideArguments = None,
    episodes: Annotated[
        int | None, typer.Option(parser=count, metavar="N", help="How many to play. Default: 1000.")
    ] = None,
    greedy: Annotated[
        bool, typer.Option("--greedy", help="Take the likeliest action, not a sample.")
    ] = False,
) -> None:
    """Record a run's policy at play, for `huddle train clone`."""
    check_options(context, [run, *(overrides or [])])
    check_keys(context, overrides or [])
    from ..supervised.cloning import recorder

    header = recorder.record(run, out, overrides, episodes=episodes or recorder.EPISODES, greedy=greedy)
    lengths = header.lengths
    say(f"Recorded {counted(len(lengths), 'episode')}, {counted(lengths.sum(), 'env step')}.")
    settings = [f"data={out}", *_game_setting(run, header.config["env"]["name"])]
    say(f"Clone them with `huddle train clone {shlex.join(settings)}`.")


def _game_setting(run: str, game: str) -> list[str]:
    """A recording never decides which code runs, so a game that is not built in must be named again."""
    from ..experiment.run_folder import RunFolder
    from ..pettingzoo_envs.loading_names import built_in_name, locate

    if built_in_name(game):
        return []
    copies = RunFolder.open(run).game_folder() if "://" not in run else None
    if copies and ":" in game and (file := locate(game, copies).file):
        game = f"{file}:{game.rpartition(':')[2]}"
    return [f"env.name={game}"]
