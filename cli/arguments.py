"""The `[SOURCE] [key=value ...]` arguments that several commands take."""

import os
from collections.abc import Sequence
from typing import Annotated

import typer

from ..experiment.errors import unknown_name

# Lets `--key=value`, as `wandb agent` writes it, through as an argument.
TAKES_OVERRIDES = {"ignore_unknown_options": True}

OverrideArguments = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the config, such as steps=2e6."),
]


def check_options(context: typer.Context, arguments: Sequence[str]) -> None:
    """Refuse a misspelt option, which TAKES_OVERRIDES has let through among the arguments."""
    options = [
        name for parameter in context.command.params for name in parameter.opts if name.startswith("-")
    ]
    for argument in arguments:
        if argument.startswith("-") and "=" not in argument:
            raise unknown_name("option", argument, options)


def split_source(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    """The preset or config file, if the arguments begin with one, and the overrides."""
    # Unlike Path.is_file, os.path.isfile takes an override too long to be a file's name.
    if arguments and ("=" not in arguments[0] or os.path.isfile(arguments[0])):  # noqa: PTH113
        return arguments[0], list(arguments[1:])
    return None, list(arguments)
