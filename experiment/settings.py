"""The base of every config class, and the translation of its faults into one readable message."""

import reprlib
from collections.abc import Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, ValidatorFunctionWrapHandler, field_validator
from pydantic_core import ErrorDetails

from .errors import InputError, unknown_name

MAX_REPORTED_FAULTS = 5


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys. `2e6` is a valid integer; `2.5`, `true` and `nan` are not."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _refuse_truth_as_number(cls, value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        result = handler(value)
        if isinstance(value, bool) and type(result) in (int, float):
            raise ValueError("Input should be a number")
        return result

    @classmethod
    def validate(cls, value: Mapping[str, Any], prefix: str = "") -> Self:
        return validate(cls, value, prefix)


def validate[Model: BaseModel](cls: type[Model], data: Mapping[str, Any], prefix: str = "") -> Model:
    """Build `cls` from `data`, which stands under the dotted key `prefix` in the user's config."""
    try:
        return cls.model_validate(data)
    except ValidationError as error:
        messages = dict.fromkeys(_describe(cls, fault, prefix) for fault in error.errors())
        raise InputError("\n".join(list(messages)[:MAX_REPORTED_FAULTS])) from None


def _describe(cls: type[BaseModel], fault: ErrorDetails, prefix: str) -> str:
    path = [str(part) for part in fault["loc"]]
    head = [prefix.rstrip(".")] if prefix else []
    key, value = ".".join(head + path), fault["input"]
    context = fault.get("ctx", {})
    if isinstance(context.get("error"), InputError):
        return str(context["error"])
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    match fault["type"]:
        case "extra_forbidden":
            return _unknown_key(cls, head, path)
        case "missing":
            return f"The key {key!r} is required."
        case "literal_error" if choices := _choices(_annotation_at(cls, path)):
            return str(unknown_name(key, value, choices))
        case "model_type" | "dict_type":
            message = f"it should be a section of keys, as in {key}.KEY=VALUE"
        case "int_parsing_size":
            message = "it should be a much smaller number"
        case "string_type":
            message = "it should be text; put it in quotes"
        case "value_error" if isinstance(value, Mapping | BaseModel):  # a rule that spans several keys
            return f"{key}: {message}" if key else message
    return f"Bad value {reprlib.repr(value)} for {key or 'the config'}: {message.rstrip('.')}."


def _unknown_key(cls: type[BaseModel], head: list[str], path: list[str]) -> str:
    """Name the nearest key of the same section, and any key of that very name in another section."""
    section = _model_in(_annotation_at(cls, path[:-1]))
    siblings = [".".join(head + path[:-1] + [name]) for name in (section.model_fields if section else ())]
    key = ".".join(head + path)
    elsewhere = [".".join(head + other) for other in _all_keys(cls) if other[-1] == path[-1]]
    if elsewhere:
        elsewhere = [name for name in siblings if name in (f"{key}s", key.removesuffix("s"))] + elsewhere
        return f"Unknown key {key!r}. Did you mean {' or '.join(map(repr, elsewhere))}?"
    return str(unknown_name("key", key, siblings))


def _all_keys(cls: type[BaseModel]) -> list[list[str]]:
    keys = []
    for name, field in cls.model_fields.items():
        keys.append([name])
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += [[name, *rest] for rest in _all_keys(field.annotation)]
    return keys


def _annotation_at(cls: type[BaseModel], path: list[str]) -> Any:
    """The declared type at `path`. List indices and the keys of plain dicts are passed over."""
    annotation: Any = cls
    for name in path:
        model = _model_in(annotation)
        if model and name in model.model_fields:
            annotation = model.model_fields[name].annotation
    return annotation


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _choices(annotation: Any) -> list[str]:
    if isinstance(annotation, str | int):
        return [str(annotation)]
    return [choice for argument in get_args(annotation) for choice in _choices(argument)]
