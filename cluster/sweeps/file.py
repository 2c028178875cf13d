"""The grammar of a W&B sweep file, and of the `huddle train` command inside it."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ...experiment.config import Text
from ...experiment.errors import InputError
from ...experiment.settings import Settings
from .parameters import Parameter

EVALUATION = "eval/"  # the prefix of a metric from the final evaluation, as in W&B
MAX_TRIALS = 100_000
MAX_FAULTS = 20
MAX_BANDS = 100
ARGUMENT_MACROS = ("${args}", "${args_no_hyphens}")
EXAMPLE_COMMAND = 'command: [huddle, train, traffic_junction, "${args}"]'
SERVER_ONLY_KEYS = ("metrics", "scheduler", "job", "image_uri")


class Metric(Settings):
    name: str
    goal: Literal["minimize", "maximize"] = "minimize"
    target: float | None = None
    # For W&B's server. Here a failed trial counts as the worst, and a running one is kept away from.
    impute: Literal["worst", "best", "latest"] = "worst"
    impute_while_running: Literal["worst", "best", "latest", "false", False] = "false"


class EarlyTerminate(Settings):
    type: Literal["hyperband"]
    min_iter: int | None = Field(default=None, ge=1)
    max_iter: int | None = Field(default=None, ge=1)
    s: int | None = Field(default=None, ge=1, le=MAX_BANDS)
    eta: float = Field(default=3.0, gt=1, le=1000)
    strict: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.s if self.max_iter else self.min_iter):
            raise ValueError("hyperband needs min_iter, or max_iter and s.")
        if not self.bands():
            raise ValueError("max_iter must be at least eta.")
        return self

    def bands(self) -> list[int]:
        """After how many logged values of the metric trials are compared."""
        if self.max_iter:
            bands = [self.max_iter / self.eta**k for k in range(1, (self.s or 0) + 1)]
        else:
            bands = [(self.min_iter or 0) * self.eta**k for k in range(MAX_BANDS)]
        return sorted({int(band) for band in bands if 1 <= band < 2**31})


class SweepFile(Settings):
    """All of a sweep file but its parameters."""

    method: Literal["grid", "random", "bayes"]
    metric: Metric | None = None
    early_terminate: EarlyTerminate | None = None
    run_cap: int | None = Field(default=None, ge=1, le=MAX_TRIALS)
    command: list[Text] | None = None
    program: Text | None = None
    name: Text | None = None
    description: Text | None = None
    project: Text | None = None
    entity: Text | None = None
    controller: dict[str, Any] | None = None
    apiVersion: Text | None = None
    kind: Literal["sweep"] = "sweep"
    parameters: Any = None  # read by `read_parameters`


@dataclass(frozen=True)
class Command:
    """The arguments of `huddle train`. Parameters are laid over `before`, and `after` over them."""

    source: str | None = None
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


class Faults:
    """Gathers mistakes, so that one message can name them all."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._lines: dict[str, str] = {}

    def add(self, message: str) -> None:
        for line in message.splitlines():  # many draws of one parameter make one mistake
            self._lines.setdefault(re.sub(r"(?<![\w.])-?\d[\d.,e+-]*", "#", line), line)

    @contextmanager
    def collect(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(str(error))

    def __bool__(self) -> bool:
        return bool(self._lines)

    def error(self) -> InputError:
        lines = list(self._lines.values())
        if len(lines) > MAX_FAULTS:
            lines[MAX_FAULTS:] = [f"... and {len(lines) - MAX_FAULTS} more."]
        return InputError("\n  ".join([f"{self._origin} cannot be run:", *lines]))


def read_file(data: Mapping[str, Any], faults: Faults) -> SweepFile | None:
    for key in SERVER_ONLY_KEYS:
        if key in data:
            faults.add(f"Huddle does not run sweeps with `{key}`: use one `metric` and a `command`.")
    if not data.get("metric") and (data.get("method") == "bayes" or data.get("early_terminate")):
        faults.add("bayes and hyperband need a `metric`, as in metric: {name: success_rate, goal: maximize}.")
    with faults.collect():
        return SweepFile.validate({key: data[key] for key in data if key not in SERVER_ONLY_KEYS})


def read_parameters(section: Any, faults: Faults, prefix: str = "") -> dict[str, Parameter]:
    """The sound parameters by their dotted config keys, however the file nests them."""
    if not isinstance(section, Mapping) or not section:
        faults.add(f"`{prefix}parameters` needs at least one entry, as in seed: {{values: [1, 2]}}.")
        return {}
    result: dict[str, Parameter] = {}
    for key, entry in section.items():
        name, found = f"{prefix}{key}", {}
        if not isinstance(entry, Mapping):
            word = "values" if isinstance(entry, list) else "value"
            faults.add(f"parameters.{name} should be a section, as in {key}: {{{word}: {entry}}}.")
        elif set(entry) == {"parameters"}:
            found = read_parameters(entry["parameters"], faults, f"{name}.")
        else:
            with faults.collect():
                found = {name: Parameter.validate(dict(entry), f"parameters.{name}")}
        for twice in result.keys() & found.keys():
            faults.add(f"parameters.{twice} is given twice.")
        result |= found
    return result


def check_grid(parameters: Mapping[str, Parameter], cap: int | None, faults: Faults) -> None:
    for name, parameter in parameters.items():
        if parameter.grid_size() is None or parameter.probabilities:
            what = "probabilities" if parameter.probabilities else f"a {parameter.kind} distribution"
            faults.add(f"parameters.{name}: a grid cannot list {what}. Give `values`, or use method: random.")
    if cap is None and (size := grid_size(parameters)) > MAX_TRIALS:
        faults.add(f"The grid has {size:,} trials, and the limit is {MAX_TRIALS:,}. Set run_cap.")


def grid_size(parameters: Mapping[str, Parameter]) -> int:
    return math.prod(parameter.grid_size() or 1 for parameter in parameters.values())


def read_command(command: Any) -> Command:
    """What follows `train`. The command is only read; nothing in it is run."""
    if command is None:
        return Command()
    words = [_fill_variables(str(word)) for word in command] if isinstance(command, list) else []
    if "train" not in words:
        raise InputError(f"`command` should be a list that calls `huddle train`, as in {EXAMPLE_COMMAND}.")
    words = words[words.index("train") + 1 :]
    source = words.pop(0) if words and "=" not in words[0] and not words[0].startswith(("$", "-")) else None
    for word in words:
        if word.partition("=")[0] == "--out":
            raise InputError("`command` cannot hold --out, since each trial needs a folder of its own.")
        if "=" not in word and word not in ARGUMENT_MACROS:
            raise InputError(
                f"`huddle train` cannot take {word!r}: `command` may hold key=value and ${{args}}."
            )
    cut = next((index for index, word in enumerate(words) if word in ARGUMENT_MACROS), len(words))
    return Command(source, words[:cut], [word for word in words[cut:] if word not in ARGUMENT_MACROS])


def _fill_variables(word: str) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"`command` uses the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    return re.sub(r"\$\{envvar:(\w+)\}", value, word)
