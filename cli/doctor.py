"""`huddle doctor`."""

from typing import Annotated

import typer

from ..experiment.errors import InputError
from .jobs import ADDRESS_VARIABLE
from .output import say


def doctor(
    address: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar=ADDRESS_VARIABLE, help="A cluster's dashboard. Default: this machine."
        ),
    ] = None,
    package: Annotated[
        list[str] | None, typer.Option(metavar="MODULE", help="A module that must import. May be repeated.")
    ] = None,
    storage: Annotated[
        list[str] | None, typer.Option(metavar="DIR", help="A folder or bucket that all nodes must share.")
    ] = None,
    wandb: Annotated[bool, typer.Option("--wandb", help="Count a missing W&B key as a failure.")] = False,
) -> None:
    """Check that this machine, or every node of a cluster, is ready to train."""
    from ..cluster.doctor import examine_cluster, examine_machine
    from ..cluster.jobs.planning import require_durable

    if storage and not address:
        raise InputError("--storage checks what a cluster's nodes share, so it needs --address.")
    for place in storage or []:
        require_durable(place, "--storage")
    if address:
        findings = examine_cluster(address, package or [], storage or [], wandb)
    else:
        findings = examine_machine(package or [], wandb)
    failed = False
    for level, text in findings:
        say(f"{level:<4}  {text}")
        failed |= level == "FAIL"
    raise typer.Exit(int(failed))
