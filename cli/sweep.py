"""`huddle sweep` and `huddle agent`."""

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from ..experiment.errors import InputError, RunError
from ..experiment.interrupts import Interrupted
from .arguments import OverrideArguments, check_options
from .output import number, print_table, say

if TYPE_CHECKING:
    from ..cluster.sweeps.folder import Trial
    from ..cluster.sweeps.ranking import Setting
    from ..cluster.sweeps.run import SweepResult

SHOWN_SETTINGS = 30
SHOWN_FAILURES = 5

OutOption = Annotated[
    str | None,
    typer.Option(
        metavar="DIR", help="A folder or bucket URI; an old one carries on. Default: runs/<name>-<time>."
    ),
]
ParallelOption = Annotated[
    int | None,
    typer.Option(min=1, max=10_000, help="At most this many trials at once. Default: all that fit."),
]
CountOption = Annotated[int | None, typer.Option(min=1, max=100_000, help="At most this many trials in all.")]


def sweep(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A W&B sweep file.")],
    overrides: OverrideArguments = None,
    out: OutOption = None,
    parallel: ParallelOption = None,
    count: CountOption = None,
    check: Annotated[bool, typer.Option("--check", help="Check the file and say what it would run.")] = False,
    register: Annotated[
        bool, typer.Option("--register", help="Create a W&B Sweep for `huddle agent`, and train nothing.")
    ] = False,
) -> None:
    """Run a W&B sweep file's trials side by side, and rank them.

    \b
    huddle sweep examples/sweep.yaml --out runs/search
    huddle sweep examples/sweep.yaml steps=1e5 wandb.project=junction
    """
    overrides = overrides or []
    check_options(context, [file, *overrides])
    from ..cluster.sweeps import run, server

    if register and (out or parallel or check):
        raise InputError("--register trains nothing, so it takes no --out, --parallel or --check.")
    if register:
        path = server.register_sweep(file, overrides, count)
        say(f"Registered the sweep. Run its trials with:\nhuddle agent {shlex.quote(path)}")
    elif check:
        plan, size = run.check_sweep(file, overrides, count)
        say(f"{size:,} trials of a {plan.file.method} search, for {_goal(plan.metric, plan.sign)}.")
        for name, parameter in plan.parameters.items():
            say(f"  {name}: {parameter.describe()}")
    else:
        _report(run.run_sweep(file, overrides, out=out, parallel=parallel, count=count))


def agent(
    context: typer.Context,
    sweep_id: Annotated[str, typer.Argument(metavar="SWEEP_ID", help="ENTITY/PROJECT/ID of a W&B Sweep.")],
    overrides: OverrideArguments = None,
    out: OutOption = None,
    parallel: ParallelOption = None,
    count: CountOption = None,
) -> None:
    """Run the trials that W&B's server hands out, several at once."""
    check_options(context, [sweep_id, *(overrides or [])])
    from ..cluster.sweeps.agent import run_agent

    _report(run_agent(sweep_id, overrides, out=out, parallel=parallel, count=count))


def raise_unless_complete(path: str, failed: Sequence["Trial"], interrupted: bool) -> None:
    again = f"the same command with --out {shlex.quote(path)}"
    if interrupted:
        raise Interrupted(f"Interrupted. To carry on, run {again}")
    if failed:
        reasons = [f"  {trial.name}: {trial.reason}" for trial in failed[:SHOWN_FAILURES]]
        raise RunError(
            "\n".join([f"{len(failed)} of the trials failed:", *reasons, f"To retry, run {again}"])
        )


def _report(result: "SweepResult") -> None:
    from ..cluster.sweeps.supplier import show

    rows = [
        [
            str(place),
            *(show(s.parameters.get(key, "")) for key in result.columns),
            number(s.mean),
            f"[{number(s.low)}, {number(s.high)}]" if s.seeds > 1 else "",
            str(s.seeds),
            _trials(s),
        ]
        for place, s in enumerate(result.settings[:SHOWN_SETTINGS], 1)
    ]
    if rows:
        say(f"Settings by {_goal(result.metric, result.sign)}, as the mean over seeds")
        print_table(["rank", *result.columns, result.metric, "95% interval", "seeds", "trials"], rows)
    if len(result.settings) > len(rows):
        say(f"... and {len(result.settings) - len(rows):,} more in results.csv")
    say(f"The sweep is in {shlex.quote(result.path)}")
    if result.best_config:
        say(f"The best config, for `huddle train`: {shlex.quote(result.best_config)}")
    raise_unless_complete(result.path, result.failed, result.interrupted)


def _goal(metric: str | None, sign: int) -> str:
    return f"the {'highest' if sign > 0 else 'lowest'} {metric}" if metric else "the best main metric"


def _trials(setting: "Setting") -> str:
    names = [trial.name for trial in setting.trials]
    states = Counter(trial.state for trial in setting.trials if trial.state != "finished")
    notes = [f"({count} {state})" for state, count in states.items()]
    return " ".join([*(names if len(names) <= 5 else [*names[:4], "..."]), *notes])
