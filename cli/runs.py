"""`huddle train`, `resume` and `eval`. Each checks its input before it imports torch or Ray."""

import json
import shlex
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..experiment.errors import InputError
from .arguments import OverrideArguments, check_keys, check_options, count, split_source
from .output import print_evaluation, progress_display, say, stdout_to_stderr

if TYPE_CHECKING:
    from .. import rl, supervised

RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A run's folder or bucket URI.")]


def train(
    context: typer.Context,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PRESET|FILE] [KEY=VALUE]...", help="A preset or YAML file, then changes to its config."
        ),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="A new folder or bucket URI. Default: runs/<name>-<time>."),
    ] = None,
    carry_on: Annotated[
        bool, typer.Option("--resume", help="If --out holds this same run already, carry it on.")
    ] = False,
) -> None:
    """Train a team in a game, or a model on data, then evaluate it.

    \b
    huddle train traffic_junction
    huddle train traffic_junction env.level=hard model.cell=lstm --out runs/hard
    huddle train my.yaml steps=2e6
    huddle train env.name=mpe2.simple_spread_v4:parallel_env env.N=6
    huddle train basketball data=plays.npz
    """
    if not arguments:
        raise InputError("Name a preset, a YAML file or env.name=GAME. `huddle list` shows the choices.")
    if carry_on and out is None:
        raise InputError("--resume needs --out, the folder in which to look for the run.")
    check_options(context, arguments)
    check_keys(context, arguments)
    source, overrides = split_source(arguments)
    from ..experiment.config import read_config
    from ..supervised.any_run import PRESETS, load_config, package_of

    config = read_config(source, overrides, PRESETS)
    load_config(config)
    with progress_display() as show:
        run = package_of(config).train(config, out=out, on_progress=show, carry_on=carry_on)
    _report(run)


def resume(context: typer.Context, run: RunArgument, overrides: OverrideArguments = None) -> None:
    """Carry on a run from its newest sound checkpoint."""
    config = _check(context, run, overrides or [])
    from ..supervised.any_run import load_config, package_of

    load_config(config, overrides)
    with progress_display() as show:
        result = package_of(config).resume(run, overrides, on_progress=show)
    _report(result)


def evaluate(
    context: typer.Context,
    run: RunArgument,
    overrides: OverrideArguments = None,
    episodes: Annotated[
        int | None, typer.Option(parser=count, metavar="N", help="How many to play. Default: 1000.")
    ] = None,
    greedy: Annotated[
        bool, typer.Option("--greedy", help="Take the likeliest action, not a sample.")
    ] = False,
    mute: Annotated[bool, typer.Option("--mute", help="Cut the communication channel.")] = False,
    play: Annotated[
        bool, typer.Option("--play", help="Score a cloned policy in its game, not on the recordings.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Evaluate a run: a policy on fresh episodes, a supervised model on its test data."""
    config = _check(context, run, overrides or [])
    from .. import rl, supervised
    from ..experiment.metrics_log import plain
    from ..supervised.any_run import is_supervised

    with stdout_to_stderr():
        in_game = play or episodes or greedy or mute
        if not is_supervised(config) or (in_game and "env" in config):
            evaluation = rl.evaluate(run, overrides, episodes=episodes, greedy=greedy, mute=mute)
        elif in_game:
            raise InputError(
                f"The task {config['task']} has no game, so --play, --episodes, --greedy and --mute do not "
                "apply. To test on fewer samples, give evaluation.samples=N."
            )
        else:
            evaluation = supervised.evaluate(run, overrides)
    if as_json:
        say(json.dumps(plain(evaluation)))
    else:
        print_evaluation(evaluation)


def _check(context: typer.Context, run: str, overrides: list[str]) -> dict[str, Any]:
    """The run's stored config, once the arguments have passed."""
    from ..experiment.run_folder import RunFolder

    check_options(context, [run, *overrides])
    check_keys(context, overrides)
    return RunFolder.open(run).read_config()


def _report(run: "rl.Run | supervised.Run") -> None:
    if run.evaluation:
        print_evaluation(run.evaluation)
    say(f"Trained for {run.spent}. The run is in {shlex.quote(run.path)}")
    if run.evaluation and "samples" in run.evaluation and hasattr(run.config, "env"):
        say(f"Score the policy in its game with `huddle eval {shlex.quote(run.path)} --play`.")
