"""From a `huddle` command to a job: checked on this machine, with the files that it needs."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ...experiment.config import config_files, flatten, merge, parse_overrides, read_config
from ...experiment.errors import InputError
from ...experiment.settings import validate
from ...experiment.yaml_text import dump_yaml
from .bundle import Bundle
from .secrets import SecretGuard

COMMANDS = ("train", "resume", "sweep", "scale", "agent")
JOB_CONFIG = "huddle-job.yaml"
MODEL_KEY = re.compile(r"(.*\.)?model(\.name)?")
RAY_TEMP = re.compile(r"/tmp/ray(/|$)|.*/session_(latest|\d{4}-\d\d-\d\d_)")


@dataclass(frozen=True)
class Command:
    name: str
    source: str | None  # the preset, file, run or sweep id
    overrides: Sequence[str]
    options: Mapping[str, str | None]  # None for a flag

    def words(self) -> list[str]:
        options = [name if value is None else f"{name}={value}" for name, value in self.options.items()]
        return [self.name, *filter(None, [self.source]), *self.overrides, *options]


@dataclass(frozen=True)
class Job:
    command: Command  # as it runs on the cluster
    typed: str  # as the user gave it
    out: str
    bundle: Bundle


def plan_job(command: Command, include: Sequence[Path] = ()) -> Job:
    """Check all that can be checked without the cluster, and collect the files to upload."""
    typed = shlex.join(command.words())
    SecretGuard().check(os.fsencode(typed), "The command")
    out = command.source if command.name == "resume" else command.options.get("--out")
    if not out:
        raise InputError(
            "A job's results need a place that outlives it: add --out with an absolute path on the "
            "cluster's shared storage, or a bucket URI such as s3://bucket/runs/first."
        )
    require_durable(out, "The run" if command.name == "resume" else "--out")
    _check_references(parse_overrides(command.overrides))

    bundle = Bundle()
    if command.name in ("train", "scale"):
        bundle.add_content(JOB_CONFIG, dump_yaml(_pack_config(command, bundle)).encode(), "The config")
        carry_on = {"--resume": None} if command.name == "train" else {}
        command = Command(command.name, JOB_CONFIG, [], {**command.options, **carry_on})
    elif command.name == "sweep":
        command = _pack_sweep(command, bundle)
    elif command.name == "resume":
        data = parse_overrides(command.overrides).get("data")
        if os.path.isfile(f"{out}/config.yaml"):  # noqa: PTH113  (it may be a URI)
            from ...supervised.any_run import load_config

            data = getattr(load_config(out, command.overrides), "data", None)
        for path in _data_to_upload(data):
            bundle.add_in_place(path)
    for path in include:
        bundle.add_in_place(path)
    return Job(command, typed, out, bundle)


def require_durable(place: str, what: str) -> None:
    path = place.removeprefix("file://")
    if "://" not in path and (
        not PurePosixPath(path).is_absolute() or RAY_TEMP.match(os.path.normpath(path))
    ):
        raise InputError(
            f"{what} is {place}, which on the cluster means a place in Ray's temporary folder. "
            "Give an absolute path on the cluster's shared storage, or a bucket URI."
        )


def _pack_config(command: Command, bundle: Bundle) -> dict[str, Any]:
    """The whole config as one dict, with the user's files added to `bundle` and named as they lie there."""
    from ...pettingzoo_envs.builtin import game_class
    from ...pettingzoo_envs.loading import pack_game
    from ...pettingzoo_envs.loading_names import built_in_name
    from ...supervised.any_run import PRESETS, is_supervised, load_config

    config = read_config(command.source, command.overrides, PRESETS)
    checked = load_config(config)
    arguments = _game_arguments(config)
    # Any other game may need what only the cluster has.
    if not is_supervised(config) and (game := built_in_name(checked.model_dump()["env"]["name"])):
        validate(game_class(game).Settings, arguments, prefix="env")
    for path in _data_to_upload(getattr(checked, "data", None)):
        bundle.add_in_place(path)
    _check_references(config)
    for key, value in flatten(config).items():
        if _names_code(key, value):
            name, files = pack_game(value, arguments=arguments if key == "env.name" else {})
            config = merge(config, parse_overrides({key: name}))
            for relative, file in files.items():
                bundle.add_file(relative, file)
        elif key.startswith("env."):
            for item in value if isinstance(value, list) else [value]:
                if _names_local_data(item):
                    bundle.add_in_place(Path(item))
    return config


def _pack_sweep(command: Command, bundle: Bundle) -> Command:
    """The sweep file travels unchanged, so what it names must lie at the same paths there."""
    from ...pettingzoo_envs.loading import game_files
    from ...supervised.any_run import PRESETS
    from ..sweeps.plan import load_sweep

    sweep_file = Path(command.source or "")
    sweep = load_sweep(sweep_file, command.overrides, with_games=False)
    paths = [path for source in sweep.bases if source for path in config_files(source, PRESETS)]
    code: dict[str, tuple[str, dict[str, Any]]] = {}  # each name with its arguments, once
    for config in map(sweep.config_of, sweep.samples()):
        _check_references(config)
        paths += _data_to_upload(config.get("data"))
        for key, value in flatten(config).items():
            if _names_code(key, value):
                arguments = _game_arguments(config) if key == "env.name" else {}
                code[repr((value, arguments))] = value, arguments
            elif key.startswith("env."):
                paths += map(Path, filter(_names_local_data, value if isinstance(value, list) else [value]))
    paths += [file for name, arguments in code.values() for file in game_files(name, arguments=arguments)]
    for path in dict.fromkeys(paths):
        bundle.add_in_place(path)
    bundle.add_file(sweep_file.name, sweep_file)
    return Command(command.name, f"./{sweep_file.name}", command.overrides, command.options)


def _game_arguments(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.get("env", {}).items() if key not in ("name", "wrappers")}


def _data_to_upload(data: object) -> list[Path]:
    """A relative `data` travels with the job. An absolute path or a URI is for the cluster to read."""
    from ...supervised.data_source import local_path

    if data is None or "://" in str(data) or str(data).startswith("/"):
        return []
    if str(data).startswith("~"):
        raise InputError(
            f"data is {data}, but the cluster has another home folder. Give a relative path to upload the "
            "data, or an absolute one on the cluster's shared storage."
        )
    return [local_path(str(data))]


def _check_references(config: Mapping[str, Any]) -> None:
    for key, value in flatten(config).items():
        if key.rpartition(".")[2] == "init_from" and value is not None:
            require_durable(str(value), key)  # runs are never uploaded


def _names_code(key: str, value: object) -> bool:
    """Whether this setting may name the user's own source: the game, or a model given as module:Class."""
    return isinstance(value, str) and (key == "env.name" or (":" in value and bool(MODEL_KEY.fullmatch(key))))


def _names_local_data(value: object) -> bool:
    """Whether a game's argument is a relative path that exists here. An absolute one is the cluster's."""
    if not isinstance(value, str) or not value.strip("./") or value.startswith("/"):
        return False
    return os.path.exists(value)  # noqa: PTH110  (unlike Path.exists, it takes any text)
