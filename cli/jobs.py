"""`huddle submit` and `huddle jobs`."""

import json
import shlex
import sys
import time
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..experiment.errors import InputError, unknown_name
from .arguments import check_options, split_source
from .output import say

if TYPE_CHECKING:
    from ..cluster.jobs.client import Cluster
    from ..cluster.jobs.planning import Command

ADDRESS_VARIABLE = "RAY_API_SERVER_ADDRESS"
LOCAL_DASHBOARD = "http://127.0.0.1:8265"
TAKES_COMMAND = {"allow_interspersed_args": False}

Address = Annotated[
    str, typer.Option(metavar="URL", envvar=ADDRESS_VARIABLE, help="The cluster's dashboard.")
]
JobArgument = Annotated[
    str, typer.Argument(metavar="JOB", help="A job's id, as `huddle jobs list` shows it.")
]

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="List, follow, stop and fetch jobs.")


def submit(
    context: typer.Context,
    words: Annotated[
        list[str],
        typer.Argument(metavar="-- COMMAND...", help="A train, resume, sweep, scale or agent command."),
    ],
    address: Address = LOCAL_DASHBOARD,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the log, and exit as the job does.")] = False,
    include: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="A further file or folder to upload.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and list the upload; send nothing.")
    ] = False,
) -> None:
    """Run a command on a Ray cluster, with Huddle's code and your game and config files.

    \b
    huddle submit --wait -- train traffic_junction --out /shared/runs/first
    huddle submit --address http://head:8265 -- sweep lr.yaml --out s3://bucket/sweeps/lr

    The same command with the same --out carries on where an earlier job stopped.
    """
    from ..cluster.jobs.planning import plan_job

    job = plan_job(_parse_command(context, words), include or [])
    say(f"Files besides Huddle's own: {', '.join(_first(sorted(job.bundle.files), dry_run)) or 'none'}")
    if dry_run:
        return
    cluster = _connect(address)
    job_id = cluster.submit(job)
    say(f"Submitted job {job_id}. Its results go to {job.out}")
    if wait:
        _follow(cluster, job_id)
    else:
        say(f"Follow it with: {_command_for('logs --follow', cluster, job_id)}")


@app.command("list")
def list_jobs(
    address: Address = LOCAL_DASHBOARD,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON list.")] = False,
) -> None:
    """Show the jobs sent by `huddle submit`, oldest first."""
    rows = [
        {
            "id": job.submission_id,
            "status": job.status.value.lower(),
            "seconds": round((job.end_time or time.time() * 1000) / 1000 - (job.start_time or 0) / 1000),
            **(job.metadata or {}),
        }
        for job in _connect(address).jobs()
    ]
    if as_json:
        say(json.dumps(rows))
        return
    say(f"{'JOB':<16} {'STATUS':<10} {'TIME':>9}  COMMAND")
    for row in rows:
        duration = str(timedelta(seconds=max(row["seconds"], 0)))
        command = "".join(letter if letter.isprintable() else " " for letter in row["command"])
        say(f"{row['id']:<16} {row['status']:<10} {duration:>9}  {command}")


@app.command()
def logs(
    job: JobArgument,
    address: Address = LOCAL_DASHBOARD,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until the job ends, and exit as it does.")
    ] = False,
) -> None:
    """Print a job's log."""
    cluster = _connect(address)
    cluster.job(job)
    if follow:
        _follow(cluster, job)
    else:
        say(cluster.get_job_logs(job).rstrip("\n"))


@app.command()
def stop(job: JobArgument, address: Address = LOCAL_DASHBOARD) -> None:
    """Stop a job once it has saved a last checkpoint."""
    status = _connect(address).stop(job).status.value.lower()
    advice = " Submit the same command again to carry on." if status == "stopped" else ""
    say(f"Job {job} has {status}.{advice}")


@app.command()
def fetch(
    job: Annotated[
        str, typer.Argument(metavar="JOB|DIR", help="A job's id, or the --out that it was given.")
    ],
    address: Address = LOCAL_DASHBOARD,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder. Default: runs/<name>.")
    ] = None,
) -> None:
    """Copy a job's results to this machine, which need not see the cluster's storage."""
    from ..cluster.jobs.fetch import fetch
    from ..cluster.jobs.planning import require_durable
    from ..cluster.jobs.secrets import SecretGuard

    cluster = _connect(address)
    source = job if "/" in job else (cluster.job(job).metadata or {}).get("out")
    if not source:
        raise InputError(
            f"Job {job} was not sent by `huddle submit`. Name the folder of its results instead."
        )
    require_durable(source, "The folder to fetch")
    SecretGuard().check(source.encode(), "The folder to fetch")
    target = out or Path("runs", Path(source).name)
    count = fetch(cluster, source, target)
    say(f"Copied {count:,} files from {source} to {shlex.quote(str(target))}")


def _connect(address: str) -> "Cluster":
    from ..cluster.jobs.client import Cluster

    return Cluster(address)


def _follow(cluster: "Cluster", job_id: str) -> None:
    from ..cluster.jobs.client import exit_status

    try:
        job = cluster.follow(job_id, lambda text: print(text, end="", flush=True))
    except KeyboardInterrupt:
        raise KeyboardInterrupt(
            f"The job goes on. Stop it with: {_command_for('stop', cluster, job_id)}"
        ) from None
    if status := exit_status(job):
        reason = (job.message or "").partition("\n")[0].partition(", last available logs")[0]
        failed = job.status.value == "FAILED"
        print(f"Job {job_id} has {f'failed: {reason}' if failed else 'been stopped.'}", file=sys.stderr)
        raise typer.Exit(status)
    say(f"Job {job_id} has succeeded. Fetch its results with: {_command_for('fetch', cluster, job_id)}")


def _command_for(action: str, cluster: "Cluster", job_id: str) -> str:
    return f"huddle jobs {action} {shlex.join([job_id, '--address', cluster.address])}"


def _first(names: list[str], show_all: bool) -> list[str]:
    return names if show_all or len(names) <= 8 else [*names[:7], f"and {len(names) - 7} more"]


def _parse_command(context: typer.Context, words: list[str]) -> "Command":
    """Read the job's command with that command's own parser, so that a bad option is refused here."""
    from ..cluster.jobs.planning import COMMANDS, Command

    name, *rest = words[1:] if words[0] == "huddle" and words[1:] else words
    if name not in COMMANDS:
        raise unknown_name("command for a job", name, COMMANDS)
    root: Any = context.find_root()
    parsed = root.command.get_command(root, name).make_context(name, rest, parent=root)
    arguments: list[str] = []
    options: dict[str, str | None] = {}
    for parameter in parsed.command.params:
        value = parsed.params.get(parameter.name)
        if parameter.param_type_name == "argument":
            arguments += map(str, value if isinstance(value, list | tuple) else filter(None, [value]))
        elif value is not None and value is not False and value != parameter.default:
            options[parameter.opts[0]] = None if value is True else str(value)
    check_options(parsed, arguments)
    if name in ("train", "scale"):
        return Command(name, *split_source(arguments), options)
    return Command(name, arguments[0], arguments[1:], options)
