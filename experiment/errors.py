"""Errors that the command line reports as one message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_CHOICES = 40  # of more, a message lists only the nearest
NEAREST_CHOICES = 10


class InputError(ValueError):
    """The user asked for something that cannot be done. Exit status 2."""


class RunError(RuntimeError):
    """A valid run could not go on, for a reason that the message gives in full. Exit status 1."""


def unknown_name(what: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`, pointing to the nearest one."""
    valid = sorted(choices)
    nearest = get_close_matches(str(name), valid, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    if len(valid) > MOST_CHOICES:
        near = get_close_matches(str(name), valid, n=NEAREST_CHOICES, cutoff=0)
        valid = [*near, f"and {len(valid) - len(near):,} more"]
    return InputError(f"Unknown {what} {name!r}.{hint} Choices: {', '.join(valid) or 'none'}.")
