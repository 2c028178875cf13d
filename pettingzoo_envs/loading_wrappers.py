"""SuperSuit wrappers named in a config."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..experiment.errors import InputError, unknown_name
from .signatures import parameters_of

_FORMS = "a name, {name: resize_v1, x_size: 84, y_size: 84} or {resize_v1: {x_size: 84, y_size: 84}}"


def wrap(env: Any, wrappers: Sequence[Any]) -> Any:
    """Apply the wrappers in order, so that the first is innermost."""
    if isinstance(wrappers, str | Mapping):
        raise InputError(f"env.wrappers must be a list, with each entry {_FORMS}.")
    for attribute, default in {"metadata": {}, "render_mode": None}.items():
        if wrappers and not hasattr(env, attribute):  # SuperSuit reads both, and small games often omit them
            setattr(env, attribute, default)
    for entry in wrappers:
        name, arguments = _read(entry)
        wrapper = _find(name)
        accepted = list(parameters_of(wrapper).values())[1:]
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted):
            for key in arguments.keys() - {parameter.name for parameter in accepted}:
                raise unknown_name(f"{name} argument", key, [parameter.name for parameter in accepted])
        try:
            env = wrapper(env, **arguments)
        except (AssertionError, TypeError, ValueError) as error:
            raise InputError(
                f"The wrapper {name} does not fit this game or these arguments: {error}"
            ) from None
    return env


def _read(entry: Any) -> tuple[str, dict[str, Any]]:
    name, arguments = entry, {}
    if isinstance(entry, Mapping) and "name" in entry:
        name, arguments = entry["name"], {key: value for key, value in entry.items() if key != "name"}
    elif isinstance(entry, Mapping) and len(entry) == 1:
        [(name, arguments)] = entry.items()
    if not isinstance(name, str) or not isinstance(arguments or {}, Mapping):
        raise InputError(f"Each of env.wrappers must be {_FORMS}, not {entry!r}.")
    # YAML has no tuples, and SuperSuit insists on them for shapes.
    return name, {
        key: tuple(value) if isinstance(value, list) else value for key, value in (arguments or {}).items()
    }


def _find(name: str) -> Callable[..., Any]:
    try:
        import supersuit
    except ModuleNotFoundError:
        raise InputError("env.wrappers needs SuperSuit: pip install supersuit") from None
    # Vector wrappers do not give a PettingZoo game, and lambda wrappers take code.
    known = {
        key: value
        for key, value in sorted(vars(supersuit).items())
        if key.rpartition("_v")[2].isdigit() and "vec" not in key and "lambda" not in key
    }
    newest = {key.rpartition("_v")[0]: value for key, value in known.items()}
    if wrapper := known.get(name) or newest.get(name):
        return wrapper
    raise unknown_name("SuperSuit wrapper", name, known)
