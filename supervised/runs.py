"""`train` and `resume` for supervised tasks. Input is checked before torch is imported."""

import logging
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..experiment.config import Overrides, Source, merge, parse_overrides
from ..experiment.errors import InputError
from ..experiment.run_folder import RunFolder
from ..experiment.runs import (
    EVALUATION,
    MACHINE_KEYS,
    NOTHING_TO_DO,
    OnProgress,
    Progress,
    RunPath,
    is_under,
    refuse_changes,
    refuse_other_run,
    save_evaluation,
)
from ..experiment.storage import Storage
from ..experiment.tracking import Tracker, check_wandb
from ..rl.attaching import placed
from .config import SupervisedConfig, load_config
from .data_source import fingerprint, lasting_name, local_path, training_data
from .registry import task_class
from .saved import borrowed_state, stored_config, test
from .state import Position, State

if TYPE_CHECKING:
    from .task import Task

log = logging.getLogger(__name__)

FREE_WHEN_CARRIED_ON = (*MACHINE_KEYS, "samples", "data", "evaluation", "speed")  # data may move, not change
FREE_ON_RESUME = (*FREE_WHEN_CARRIED_ON, "optim", "validation.every", "validation.patience")


@dataclass(frozen=True)
class Run(RunPath):
    config: SupervisedConfig
    samples: int
    finished: bool  # its last stage has ended, perhaps before the budget did
    validation: dict[str, float]  # the figures of the weights that were chosen
    evaluation: dict[str, Any] | None  # as `evaluate` returns it

    @property
    def main_metric(self) -> str:
        """What a sweep ranks by unless told otherwise. Never a figure of the test data."""
        return (
            f"validation/{self.config.main_metric if self.config.main_metric in self.validation else 'loss'}"
        )

    @property
    def lower_is_better(self) -> bool:
        return not (self.config.higher_is_better and self.config.main_metric in self.validation)

    @property
    def spent(self) -> str:
        return f"{self.samples:,} samples"


def train(
    source: Source | SupervisedConfig = None,
    overrides: Overrides = None,
    *,
    out: str | Path | None = None,
    on_progress: OnProgress | None = None,
    carry_on: bool = False,
) -> Run:
    """Train a preset, YAML file or dict in the new folder `out`, by default runs/<task>-<time>.

    With `carry_on`, a run of this same config that `out` holds already is resumed.
    """
    config = load_config(source, overrides)
    check_wandb(config.wandb)
    versions = {} if config.data is None else {"data": fingerprint(local_path(config.data))}
    exists = carry_on and out is not None and RunFolder.exists(out)
    config, files = _portable(config).packed(is_new=not exists)
    resolved = config.model_dump(mode="json")
    if exists and out is not None:
        folder, changes = RunFolder.open(out), {key: resolved[key] for key in FREE_WHEN_CARRIED_ON}
        stored = folder.read_config()
        if stored.get("task") == config.task:  # loading fills in the keys gained since the run began
            stored = load_config(merge(stored, changes)).model_dump(mode="json")
        refuse_other_run(folder, stored, resolved, files)
        return resume(out, changes, on_progress=on_progress)
    borrowed = borrowed_state(config)
    with RunFolder.create(out, config.task, resolved | {"versions": versions}, files) as folder:
        if config.secrets and folder.storage.local:
            with suppress(OSError):  # some file systems have no modes
                folder.storage.local.chmod(0o700)
        task = _read_task(folder, config, borrowed)
        from .loop import first_state

        return _carry_out(folder, task, first_state(task, borrowed), 0.0, on_progress)


def resume(path: str | Path, overrides: Overrides = None, *, on_progress: OnProgress | None = None) -> Run:
    """Go on from a run's newest sound checkpoint. Raise `samples` to train a finished run further."""
    with RunFolder.open(path, write=True) as folder:
        stored = stored_config(folder)
        config = _portable(load_config(stored, overrides))
        refuse_changes(
            stored,
            parse_overrides(overrides),
            lambda key: key == "optim.name" or not is_under(key, FREE_ON_RESUME),
        )
        checkpoint = folder.checkpoints.load()
        state = checkpoint and State.from_checkpoint(checkpoint)
        if state and state.position.is_finished(config.samples):
            evaluation = folder.read_json(EVALUATION)
            if evaluation or config.evaluation.samples == 0:
                log.info(NOTHING_TO_DO, "samples")
                return _result(folder, config, state.position, evaluation)
        check_wandb(config.wandb)
        versions = _same_data(folder, config)
        borrowed = None if state else borrowed_state(config)
        task = _read_task(folder, config, state or borrowed)
        from .loop import first_state

        if state and config.samples < stored["samples"]:
            _check_lower_budget(task, state.position)
        if overrides:
            folder.write_config(config.model_dump(mode="json") | {"versions": versions})
        seconds = checkpoint.state["seconds"] if checkpoint else 0.0
        return _carry_out(folder, task, state or first_state(task, borrowed), seconds, on_progress)


def _check_lower_budget(task: "Task[Any]", at: Position) -> None:
    """A budget that is spent already ends the run where it stands, which only the last stage allows."""
    stages = task.stages()
    untrained = stages[at.stage + (at.samples > at.stage_start) :]
    if untrained and task.config.samples <= at.samples:
        raise InputError(
            f"samples={task.config.samples} leaves nothing for the stage {untrained[0].name}: the run has "
            f"used {at.samples:,} already. Give a larger budget."
        )


def _read_task(folder: RunFolder, config: SupervisedConfig, earlier: State | None) -> "Task[Any]":
    from ..rl.user_code import UserCode
    from .loop import check_splits

    task = task_class(config.task)(config, earlier and earlier.kept)
    task.code = UserCode.read(folder.game_folder())
    check_splits(task)
    return task


def _carry_out(
    folder: RunFolder, task: "Task[Any]", state: State, seconds: float, on_progress: OnProgress | None
) -> Run:
    from .loop import TrainingLoop
    from .weights import build_model

    config, evaluation = task.config, None

    def on_row(row: dict[str, Any]) -> bool | None:
        figure = task.stages()[row["stage"]].select or "loss"
        return on_progress and on_progress(Progress(row, config.samples, f"validation/{figure}", "samples"))

    is_trained = state.position.is_finished(config.samples)
    resources = config.resources.model_copy(update={"runners": 0})
    with nullcontext() if is_trained else placed(resources) as layout:
        folder.remove(EVALUATION)
        with Tracker(folder, config.wandb, start=state.position.samples, step_key="samples") as tracker:
            if layout:
                state = TrainingLoop(folder, task, layout, tracker, on_row).run(state, seconds)
            at = state.position
            tracker.summarize({f"validation/{name}": value for name, value in at.validation.items()})
            if at.is_finished(config.samples) and config.evaluation.samples != 0:
                task.kept = state.kept
                evaluation = test(task, build_model(task, at.stage, state.best, folder.path))
                save_evaluation(folder, tracker, evaluation)
    return _result(folder, config, at, evaluation)


def _result(folder: RunFolder, config: SupervisedConfig, at: Position, evaluation: Any) -> Run:
    return Run(folder.path, config, at.samples, at.is_finished(config.samples), at.validation, evaluation)


def _portable(config: SupervisedConfig) -> SupervisedConfig:
    """With paths that hold in any folder."""
    data, init_from = config.data, config.init_from
    paths = {"data": data and lasting_name(data), "init_from": init_from and Storage(init_from).path}
    return config.model_copy(update=paths)


def _same_data(folder: RunFolder, config: SupervisedConfig) -> dict[str, str]:
    """The entry for `versions`. Other data would shift the splits, and test samples could be trained on."""
    then = folder.read_versions().get("data")
    find = training_data if config.data == folder.read_config().get("data") else local_path
    now = config.data and fingerprint(find(config.data))
    if now != then:
        raise InputError(
            f"{config.data or 'The built-in data set'} is not the data that this run began with. Give "
            "data=PATH of an unchanged copy, or start a new run on the new data with init_from=RUN."
        )
    return {"data": then} if then else {}
