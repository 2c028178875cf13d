"""The `huddle` command: its subcommands, and how errors become messages and exit statuses."""

import errno
import logging
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ..experiment.errors import InputError, RunError
from ..experiment.versions import VERSION
from . import jobs, runs
from .analyze import analyze
from .arguments import TAKES_OVERRIDES
from .check_env import check_env
from .doctor import doctor
from .export import export
from .generate import generate
from .listing import list_choices
from .record import record
from .render import render
from .report import report
from .scale import scale
from .sweep import agent, sweep


class _Commands(TyperGroup):
    """Bad input exits with 2 and a failure that Huddle can explain with 1, both without a traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, RunError) as error:
            cause = getattr(error, "cause", error)  # Ray wraps a worker's error in that worker's traceback
            message, status = f"Error: {cause}", 2 if isinstance(error, InputError) else 1
        except KeyboardInterrupt as interrupt:
            message, status = str(interrupt) or "Interrupted.", 1
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            message, status = f"Error: {error}. Free some space; saved checkpoints are intact.", 1
        print(message, file=sys.stderr)
        raise typer.Exit(status)


class _Messages(logging.Handler):
    """Prints to whatever `sys.stderr` is at the moment, so that a live progress bar stays whole."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"huddle {VERSION}")
        raise typer.Exit


@app.callback()
def huddle(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train teams of agents that learn to communicate. Start with `huddle train traffic_junction`."""


def main() -> None:
    logger = logging.getLogger("huddle")
    logger.handlers, logger.propagate = [_Messages()], False
    logger.setLevel(logging.INFO)
    app(prog_name="huddle")


app.command("train", context_settings=TAKES_OVERRIDES)(runs.train)
app.command("resume", context_settings=TAKES_OVERRIDES)(runs.resume)
app.command("eval", context_settings=TAKES_OVERRIDES)(runs.evaluate)
app.command("record", context_settings=TAKES_OVERRIDES)(record)
app.command("render", context_settings=TAKES_OVERRIDES)(render)
app.command("generate", context_settings=TAKES_OVERRIDES)(generate)
app.command("export")(export)
app.command("list")(list_choices)
app.command("check-env", context_settings=TAKES_OVERRIDES)(check_env)
app.command("doctor")(doctor)
app.command("submit", context_settings=jobs.TAKES_COMMAND)(jobs.submit)
app.add_typer(jobs.app, name="jobs")
app.command("sweep", context_settings=TAKES_OVERRIDES)(sweep)
app.command("agent", context_settings=TAKES_OVERRIDES)(agent)
app.command("scale", context_settings=TAKES_OVERRIDES)(scale)
app.command("analyze", context_settings=TAKES_OVERRIDES)(analyze)
app.command("report")(report)
