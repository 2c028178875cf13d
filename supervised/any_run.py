"""Tells the two kinds of run apart, for the commands, sweeps and jobs that take either.

A config with the key `task` is a supervised run's; any other trains teams in a game.
"""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from ..experiment.config import Overrides, Source, read_config
from ..experiment.errors import InputError
from ..rl import config as game_config
from ..rl.presets import PRESET_FOLDER as GAME_PRESETS
from . import config as task_config
from .presets import PRESET_FOLDER as TASK_PRESETS

PRESETS = (GAME_PRESETS, TASK_PRESETS)

AnyConfig = game_config.TrainConfig | task_config.SupervisedConfig


def is_supervised(config: Mapping[str, Any]) -> bool:
    return "task" in config


def load_config(source: Source, overrides: Overrides = None) -> AnyConfig:
    data = read_config(source, overrides, PRESETS)
    if "env" in data and not is_supervised(data):
        if "samples" in data:
            raise InputError("A game's budget is in env steps, not samples. Write steps=N")
        if "data" in data:
            raise InputError("A game reads no `data`. To learn from recorded episodes, use the preset clone.")
    return (task_config if is_supervised(data) else game_config).load_config(data)


def package_of(config: Mapping[str, Any]) -> ModuleType:
    """`huddle.rl` or `huddle.supervised`, whose `train` and `resume` take the same arguments."""
    return import_module("..supervised" if is_supervised(config) else "..rl", __package__)
