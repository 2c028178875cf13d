"""A sweep, checked from end to end: its file, its base config and the config of each trial."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any

from ...experiment.config import Overrides, flatten, merge, parse_overrides, read_config, read_yaml
from ...experiment.errors import InputError
from ...experiment.runs import MACHINE_KEYS
from ...supervised.any_run import PRESETS, AnyConfig, is_supervised, load_config
from . import search
from .file import (
    EXAMPLE_COMMAND,
    Command,
    Faults,
    SweepFile,
    check_grid,
    grid_size,
    read_command,
    read_file,
    read_parameters,
)
from .games import check_games
from .parameters import Parameter
from .tasks import check_tasks, data_versions

log = logging.getLogger(__name__)

PRESET = "preset"
CHECKED_TRIALS = 300  # whole configs tried in advance, besides every listed value on its own


@dataclass(frozen=True)
class Sweep:
    file: SweepFile
    parameters: dict[str, Parameter]
    command: Command
    overrides: dict[str, Any]  # nested; laid over everything else
    bases: dict[str | None, dict[str, Any]]  # by preset or file, read once so that edits cannot split a sweep
    configs: list[AnyConfig] = field(default_factory=list)  # of `samples`, for the checks that come later

    @property
    def metric(self) -> str | None:
        """None stands for the main metric of the game, or of the task on its validation data."""
        return self.file.metric.name if self.file.metric else None

    @property
    def sign(self) -> int:
        """A score times this is better when higher. With no metric named, the trials say: `Supplier.sign`."""
        return -1 if self.file.metric and self.file.metric.goal == "minimize" else 1

    def size(self, count: int | None = None) -> int | None:
        """The number of trials, with `count` in place of run_cap. None if there is no end."""
        cap = count or self.file.run_cap
        if self.file.method != "grid":
            return cap
        return min(grid_size(self.parameters), cap or grid_size(self.parameters))

    def config_of(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The nested config of the trial with these values."""
        changes = parse_overrides(values)
        source = changes.pop(PRESET, self.command.source)
        if source not in self.bases:
            raise InputError(f"The sweep does not list the preset {source!r}.")
        account = {key: value for key in ("project", "entity") if (value := getattr(self.file, key))}
        return reduce(
            merge, [self.bases[source], {"wandb": account} if account else {}, changes, self.overrides]
        )

    def definition(self) -> dict[str, Any]:
        """What decides the results. The rest, such as run_cap and resources, may change at any time."""
        stopping = self.file.early_terminate and self.file.model_dump(include={"early_terminate", "metric"})
        swept = {name: value.model_dump(exclude_unset=True) for name, value in self.parameters.items()}
        bases = {}
        for source, base in self.bases.items():
            config = merge(base, self.overrides)
            bases[source or "config"] = {key: config[key] for key in config if key not in MACHINE_KEYS}
        order = [name for name, parameter in self.parameters.items() if not parameter.is_fixed]
        definition = {"method": self.file.method, "parameters": swept, "order": order, "base": bases}
        return definition | (stopping or {}) | data_versions(self.configs)

    def samples(self) -> Iterator[dict[str, Any]]:
        """The values of the first trials, then the first trial with each listed or extreme value in turn."""
        size = self.size() or CHECKED_TRIALS
        for number in range(min(size, CHECKED_TRIALS)):
            yield self._values(number)
        if self.file.method != "grid" or size > CHECKED_TRIALS:
            for name, parameter in self.parameters.items():
                yield from (self._values(0) | {name: value} for value in parameter.extremes())

    def _values(self, number: int) -> dict[str, Any]:
        if self.file.method == "grid":
            return search.grid_values(self.parameters, number)
        return search.values_at(self.parameters, search.random_quantiles(self.parameters, number))


def load_sweep(
    source: str | Path | Mapping[str, Any],
    overrides: Overrides = None,
    *,
    origin: str = "The sweep",
    with_games: bool = True,
) -> Sweep:
    """Read a sweep file, or its content. One InputError names every mistake. Starts nothing.

    `with_games=False` is for a machine that only sends the sweep on, and may lack the games' packages.
    """
    data = source if isinstance(source, Mapping) else read_yaml(Path(source).expanduser())
    faults = Faults(origin if isinstance(source, Mapping) else str(source))
    file = read_file(data, faults)
    parameters = read_parameters(data.get("parameters"), faults)
    if data.get("method") == "grid":
        check_grid(parameters, data.get("run_cap"), faults)
    try:
        # With a broken header, the parameters are still tried against the config.
        sweep = _assemble(
            file or SweepFile(method="random"), parameters, data.get("command"), overrides, faults
        )
    except InputError as error:
        faults.add(str(error))
        raise faults.error() from None
    check_tasks(sweep.configs, sweep.metric, faults, with_data=with_games)
    if with_games:
        metric = flatten(data).get("metric.name")  # known even if the header has a mistake
        check_games(sweep.configs or _games_alone(sweep), metric and str(metric), faults)
    if faults:
        raise faults.error()
    _warn_of_traps(data, sweep)
    return sweep


def _assemble(
    file: SweepFile, parameters: dict[str, Parameter], words: Any, overrides: Overrides, faults: Faults
) -> Sweep:
    command = read_command(words)
    changes = merge(parse_overrides(command.after), parse_overrides(overrides))
    _refuse_overridden(parameters, changes, faults)
    sweep = Sweep(file, parameters, command, changes, _read_bases(command, parameters))
    for values in sweep.samples():
        with faults.collect():
            sweep.configs.append(load_config(sweep.config_of(values)))
    return sweep


def _games_alone(sweep: Sweep) -> Iterator[AnyConfig]:
    """So that a mistake in every trial's config does not hide one in the game's settings."""
    for values in sweep.samples():
        with suppress(InputError):
            if not is_supervised(config := sweep.config_of(values)):
                yield load_config({key: config[key] for key in ("env", "teams") if key in config})


def _refuse_overridden(
    parameters: dict[str, Parameter], overrides: Mapping[str, Any], faults: Faults
) -> None:
    """An override may replace a constant, as in a quick try with steps=1e4, but not what is being swept."""
    for name in flatten(overrides):
        if name in parameters and not parameters[name].is_fixed:
            faults.add(f"{name} is swept, so {name}=VALUE cannot also fix it.")
    if PRESET in overrides:
        raise InputError("The preset is named in the file: in `command`, or as a `preset` parameter.")


def _read_bases(command: Command, parameters: Mapping[str, Parameter]) -> dict[str | None, dict[str, Any]]:
    sources = parameters[PRESET].extremes() if PRESET in parameters else [command.source]
    if PRESET in parameters and not all(isinstance(source, str) for source in sources):
        raise InputError("parameters.preset should list names of presets or YAML files.")
    names_game = any(name in ("env", "env.name", "task") for name in parameters)
    if sources == [None] and not (command.before or command.after or names_game):
        raise InputError(f"Say what to train: add {EXAMPLE_COMMAND}, or a `preset` parameter.")
    return {source: read_config(source, command.before, PRESETS) for source in sources}


def _warn_of_traps(data: Mapping[str, Any], sweep: Sweep) -> None:
    """Files that W&B accepts, and that seldom mean what their writer wants."""
    if sweep.metric and "goal" not in data["metric"]:
        log.warning(
            "metric has no goal, so as in W&B the LOWEST %s wins. Add `goal: maximize`?", sweep.metric
        )
    for name, parameter in sweep.parameters.items():
        low, high = parameter.min, parameter.max
        if parameter.kind.endswith("log_uniform") and 0 < low <= high <= 1:
            log.warning(
                "%s: %s takes exponents. Did you mean %s_values?", name, parameter.kind, parameter.kind
            )
        if parameter.kind == "int_uniform" and (low, high) == (0, 1):
            log.warning("%s takes only 0 and 1. For the numbers between, write min: 0.0 and max: 1.0.", name)
