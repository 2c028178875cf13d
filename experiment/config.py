"""The keys that every run has, and the reading of presets, YAML files and overrides into one dict."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from .errors import InputError, unknown_name
from .settings import Settings
from .yaml_text import parse_value, parse_yaml

Source = str | Path | Mapping[str, Any] | None
Overrides = Mapping[str, Any] | Sequence[str] | None
Presets = Path | Sequence[Path]  # the folders that hold them

GAME_FOLDER = "game"  # within a run
YAML_SUFFIXES = (".yaml", ".yml", ".json")
MAX_CONFIG_BYTES = 1 << 20
MAX_WORKERS = 10_000

# A name may look like a number (wandb.group=2024), and a path may be given as a Path.
Text = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) is int or isinstance(v, Path) else v)]
RayResources = dict[str, Annotated[float, Field(gt=0)]]


class ResourcesConfig(Settings):
    """Where the work runs. None means fitted to the machine or cluster."""

    runners: int | None = Field(default=None, ge=0, le=MAX_WORKERS)
    learners: int | None = Field(default=None, ge=0, le=MAX_WORKERS)
    gpus_per_learner: float | None = Field(default=None, ge=0, le=1)
    cpus: int | None = Field(default=None, ge=1, le=MAX_WORKERS)
    autoscaling: bool = False  # wait for nodes instead of refusing what the cluster lacks now
    runner_resources: RayResources = Field(default_factory=dict)
    learner_resources: RayResources = Field(default_factory=dict)
    max_restarts: int = Field(default=3, ge=0, le=1000)
    wait_seconds: int | None = Field(default=None, ge=1, le=7 * 86_400)  # for a learner's node, or any runner

    @property
    def patience(self) -> int:
        return self.wait_seconds or (900 if self.autoscaling else 120)


class WandbConfig(Settings):
    """Weights & Biases is off until a project is named. With no mode, WANDB_MODE decides, else online."""

    project: Text | None = None
    entity: Text | None = None
    group: Text | None = None
    name: Text | None = None
    mode: Literal["online", "offline", "disabled"] | None = None
    clips: int = Field(default=0, ge=0, le=100)  # of the teams at play, spread evenly over the budget

    @field_validator("project")
    @classmethod
    def _check_project(cls, project: str | None) -> str | None:
        if project is not None and (not 0 < len(project) <= 128 or set(project) & set("/\\#?%:")):
            raise ValueError("a W&B project's name has 1 to 128 characters, and none of / \\ # ? % :")
        return project


class CheckpointConfig(Settings):
    every_seconds: float = Field(default=60.0, ge=0)  # 0 saves after every iteration
    keep: int = Field(default=3, ge=1)


class RunConfig(Settings):
    """What every kind of run has."""

    seed: int = Field(default=0, ge=0, lt=2**32)
    init_from: Text | None = None
    resources: ResourcesConfig = Field(default_factory=ResourcesConfig)
    wandb: WandbConfig = Field(default_factory=WandbConfig)
    checkpoint: CheckpointConfig = Field(default_factory=CheckpointConfig)


def read_config(source: Source, overrides: Overrides, presets: Presets) -> dict[str, Any]:
    """A preset, YAML file or dict with `overrides` laid over it, as a nested dict not yet validated."""
    changes = parse_overrides(overrides)
    if (preset := changes.pop("preset", None)) is not None:  # a sweep's parameter, passed by `wandb agent`
        source = str(preset)
    return merge(_read_source(source, presets, seen=()), changes)


def config_files(source: str, presets: Presets) -> list[Path]:
    """The user's own YAML files behind a source that `read_config` has accepted."""
    path = _find(source, presets)
    if path in preset_files(presets).values():
        return []
    base = read_yaml(path).get("preset")
    return [path, *([] if base is None else config_files(str(base), presets))]


def preset_files(presets: Presets) -> dict[str, Path]:
    folders = [presets] if isinstance(presets, Path) else presets
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}


def describe_presets(presets: Presets) -> dict[str, str]:
    """A preset's first line is a comment that describes it."""
    files = preset_files(presets).items()
    return {name: file.read_text("utf-8").partition("\n")[0].removeprefix("# ") for name, file in files}


def parse_overrides(overrides: Overrides) -> dict[str, Any]:
    """A nested dict from dotted or nested keys, or from a list of `key=value` or `--key=value`."""
    if isinstance(overrides, str):
        overrides = [overrides]
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_split_override, overrides or ())
    result: dict[str, Any] = {}
    for key, value in pairs:
        names = str(key).split(".")
        if not all(names):
            raise InputError(f"Bad key {key!r}: write names joined by dots, as in env.level.")
        value = _plain(value)
        for name in reversed(names):
            value = {name: value}
        result = merge(result, value)
    return result


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge sections deeply. Lists and single values are replaced; neither argument is changed."""
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping):
            old = result.get(key)
            value = merge(old if isinstance(old, Mapping) else {}, value)
        result[key] = value
    return result


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested sections as dotted keys."""
    result = {}
    for key, value in config.items():
        nested = isinstance(value, Mapping) and value
        result |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return result


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a local YAML file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is larger than {MAX_CONFIG_BYTES >> 20} MiB, the limit for a config file.")
    data = parse_yaml(content, str(path))
    if data is None:
        raise InputError(f"{path} is empty.")
    if not isinstance(data, dict):
        raise InputError(f"{path} should hold lines of `key: value`, with a space after each colon.")
    return data


def _plain(value: Any) -> Any:
    """Paths and NumPy's values as a config file holds them."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(type(value), "tolist") else value


def _split_override(item: str) -> tuple[str, Any]:
    key, equals, text = item.removeprefix("--").partition("=")
    if not equals:
        raise InputError(f"Expected key=value, as in steps=2e6, but got {item!r}.")
    return key.strip(), parse_value(text, f"the value of {key}")


def _read_source(source: Source, presets: Presets, seen: tuple[Path, ...]) -> dict[str, Any]:
    if isinstance(source, str | Path):
        path = _find(source, presets)
        if path in seen:
            raise InputError(f"{path} builds on itself through `preset`.")
        source, seen = read_yaml(path), (*seen, path)
        if "versions" in source:
            source = _point_into(path.parent / GAME_FOLDER, source)
    data = parse_overrides(source)
    data.pop("versions", None)  # a run's config.yaml records them
    preset = data.pop("preset", None)
    return data if preset is None else merge(_read_source(str(preset), presets, seen), data)


def _point_into(folder: Path, section: Mapping[str, Any]) -> dict[str, Any]:
    """A run's config names the user's code by its place among the run's own copies, which are in `folder`."""
    result = {k: _point_into(folder, v) if isinstance(v, Mapping) else v for k, v in section.items()}
    target, colon, attribute = str(section.get("name")).rpartition(":")
    file = folder / (target if target.endswith(".py") else target.replace(".", "/") + ".py")
    if colon and file.is_file():
        result["name"] = f"{file}:{attribute}"
    return result


def _find(source: str | Path, presets: Presets) -> Path:
    known = preset_files(presets)
    if isinstance(source, str) and source in known:
        return known[source]
    path = Path(source).expanduser()
    if (path / "config.yaml").is_file():
        return path / "config.yaml"
    if re.fullmatch(r".*\.py(:[\w.]+)?|[\w.]+:[\w.]+", str(source)) and path.suffix not in YAML_SUFFIXES:
        raise InputError(f"{source} is not a preset or YAML file. To name a game, write env.name={source}")
    if path.suffix in YAML_SUFFIXES or len(path.parts) > 1 or path.is_file():
        return path
    raise unknown_name("preset", str(source), known)
