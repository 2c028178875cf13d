"""A supervised run's task and best model, read back: `load_run` and `evaluate`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..experiment.config import Overrides, flatten, parse_overrides
from ..experiment.errors import InputError
from ..experiment.run_folder import RunFolder
from ..experiment.runs import is_under
from .config import SupervisedConfig, load_config
from .data import at_most
from .data_source import fingerprint, local_path
from .registry import task_class
from .state import BEST, KEPT, State

if TYPE_CHECKING:
    from torch import nn

    from .task import Task

log = logging.getLogger(__name__)

ONLY_IN_TRAINING = ("task", "samples", "init_from", "optim", "validation", "checkpoint", "wandb", "speed")


def load_run(path: str | Path, overrides: Overrides = None) -> "tuple[Task[Any], nn.Module]":
    """The run's task, and its model with the weights that validated best. No data are read until needed."""
    folder = RunFolder.open(path)
    config = load_config(stored_config(folder), overrides)
    changed = flatten(parse_overrides(overrides))
    if key := next((key for key in changed if is_under(key, ONLY_IN_TRAINING)), None):
        raise InputError(
            f"{key} has no effect on a trained model. Change data or evaluation.*, for instance."
        )
    if key := next((key for key in changed if is_under(key, ("model",))), None):
        log.warning("With another %s, this is not the model that was trained.", key)
    state = best_state(folder)
    _refuse_other_split(folder, config, new_path="data" in changed)

    import torch

    from ..rl.user_code import UserCode
    from .weights import build_model

    task = task_class(config.task)(config, state.kept)
    task.code = UserCode.read(folder.game_folder())
    task.expected_data = None if "data" in changed else folder.read_versions().get("data")
    if config.resources.gpus_per_learner != 0 and torch.cuda.is_available():
        task.device = torch.device("cuda")
    if state.position.stage >= len(stages := task.stages()):
        raise InputError(f"With these settings the task has fewer stages than {path} went through.")
    if state.position.stage < len(stages) - 1:
        log.warning("The run has only reached its stage %s.", stages[state.position.stage].name)
    return task, build_model(task, state.position.stage, state.best, str(path)).eval()


def load_run_of(task: str, path: str | Path, overrides: Overrides = None) -> tuple[Any, Any]:
    """`load_run`, for a caller that needs a run of this task."""
    _open_run_of(task, path)
    return load_run(path, overrides)


def _open_run_of(task: str, path: str | Path) -> RunFolder:
    folder = RunFolder.open(path)
    if (found := folder.read_config().get("task")) != task:
        raise InputError(f"{path} is a run of {found or 'a game'}, not of the task {task}.")
    return folder


def _refuse_other_split(folder: RunFolder, config: SupervisedConfig, new_path: bool) -> None:
    data = config.data and fingerprint(local_path(config.data)) if new_path else None
    if new_path and data != folder.read_versions().get("data"):
        if config.split_keys:
            log.warning(
                "These are other data than the run's. Any that it trained on may be in their test split."
            )
        return
    then, now = (flatten(each.model_dump()) for each in (load_config(folder.read_config()), config))
    if key := next((key for key in config.split_keys if then.get(key) != now.get(key)), None):
        raise InputError(
            f"With another {key}, the model would be tested on samples that it trained on. Train a run with "
            "that split, or give other data."
        )


def evaluate(path: str | Path, overrides: Overrides = None) -> dict[str, Any]:
    """{"samples": n, "metrics": {name: {"mean", "low", "high"}}} on the test split, with 95% intervals.

    `overrides` may name other `data`, or change the `evaluation` section.
    """
    return test(*load_run(path, overrides))


def test(task: "Task[Any]", model: "nn.Module") -> dict[str, Any]:
    from .weights import using_torch

    with using_torch(task):
        data = at_most(task.splits.test, task.config.evaluation.samples)
        if len(data) == 0:
            raise InputError(f"{task.config.data or 'The data'} leaves no samples for the test split.")
        return {"samples": len(data), "metrics": dict(sorted(task.test(model.eval(), data).items()))}


def stored_config(folder: RunFolder) -> dict[str, Any]:
    config = folder.read_config()
    if "task" not in config:
        raise InputError(f"{folder.path} was trained in a game, not on a supervised task. Use huddle.rl.")
    return config


def best_state(folder: RunFolder) -> State:
    checkpoint = folder.checkpoints.load([BEST, KEPT])
    if checkpoint is None:
        raise InputError(f"The run {folder.path} has no checkpoint yet.")
    return State.from_checkpoint(checkpoint)


def borrowed_state(config: SupervisedConfig) -> State | None:
    """The weights and kept values of the run that `init_from` names."""
    if config.init_from is None:
        return None
    try:
        state = best_state(_open_run_of(config.task, config.init_from))
        state.kept = {name: value for name, value in state.kept.items() if name not in config.secrets}
        return state
    except InputError as error:
        raise InputError(f"init_from: {error}") from None
