"""The `[SOURCE] [key=value ...]` arguments that several commands take."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from ..experiment.errors import InputError, unknown_name

# Lets `--key=value`, as `wandb agent` writes it, through as an argument.
TAKES_OVERRIDES = {"ignore_unknown_options": True}

OverrideArguments = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Changes to the config, such as steps=2e6."),
]


def count(text: str, most: int = 10_000_000) -> int:
    """The parser of an option that takes a positive whole number, such as 1000 or 1e3."""
    with suppress(ValueError):
        if 1 <= (value := float(text)) <= most and value.is_integer():
            return int(value)
    raise typer.BadParameter(f"{text!r} is not a whole number from 1 to {most:,}.")


def check_options(context: typer.Context, arguments: Sequence[str]) -> None:
    """Refuse a misspelt option, which TAKES_OVERRIDES has let through among the arguments."""
    for argument, following in zip(arguments, [*arguments[1:], "VALUE"], strict=False):
        if argument.startswith("-") and "=" not in argument:
            from ..rl.config import TrainConfig
            from ..supervised.config import SupervisedConfig

            key = argument.lstrip("-")
            if key.partition(".")[0] in TrainConfig.model_fields | SupervisedConfig.model_fields:
                raise InputError(f"{argument} is a config key, not an option. Write {key}={following}")
            raise unknown_name("option", argument, _options(context))


def check_keys(context: typer.Context, arguments: Sequence[str]) -> None:
    """Refuse an option that is written as a config key."""
    for key, equals, _ in (argument.partition("=") for argument in arguments):
        if equals and f"--{key}" in _options(context):
            raise InputError(f"{key} is an option, not a config key. Use --{key}, as --help shows.")


def _options(context: typer.Context) -> list[str]:
    return [name for parameter in context.command.params for name in parameter.opts if name.startswith("-")]


def split_source(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    """The preset or config file, if the arguments begin with one, and the overrides."""
    # Unlike Path.is_file, os.path.isfile takes an override too long to be a file's name.
    if arguments and ("=" not in arguments[0] or os.path.isfile(arguments[0])):  # noqa: PTH113
        return arguments[0], list(arguments[1:])
    return None, list(arguments)
