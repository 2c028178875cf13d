"""What a run's folder says about it, read without torch or Ray."""

import json
import logging
import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..experiment.config import flatten
from ..experiment.errors import InputError
from ..experiment.redaction import redacted
from ..experiment.run_folder import RunFolder
from ..experiment.runs import EVALUATION
from ..rl.config import TrainConfig
from ..supervised.registry import settings_class
from .text import printable

log = logging.getLogger(__name__)

UNFINISHED = "The run is unfinished. This is its newest checkpoint."
BOOKKEEPING = ("env_steps", "agent_steps", "samples", "seconds", "stage")
LAST_SHARE = 0.1  # of training, whose mean stands in where there is no evaluation
USUAL_MAIN_METRICS = ("success_rate", "return_per_agent", "accuracy", "loss")


@dataclass(frozen=True)
class RunRecord:
    name: str
    settings: dict[str, Any]  # by dotted key
    rows: dict[str, np.ndarray]  # each figure of metrics.jsonl over the rows; NaN where a row lacks it
    evaluation: dict[str, dict[str, Any]]  # metric -> mean, low and high; empty until the run has finished
    main_metric: str | None
    goals: dict[str, str]  # metric -> "min" or "max", where the game or task says so

    @classmethod
    def read(cls, path: str | Path, name: str) -> Self:
        folder = RunFolder.open(path)
        rows, evaluation = _columns(folder.metrics.read()), _estimates(folder.read_json(EVALUATION))
        if not evaluation and folder.storage.exists(EVALUATION):
            raise InputError(f"its {EVALUATION} is damaged.")
        known = [*evaluation, *rows]
        settings = _settings(folder.read_config())
        stated, goal = _stated_main_metric(folder, settings)
        choices = [stated if evaluation else f"validation/{stated}", stated, *USUAL_MAIN_METRICS, *known]
        main = next((metric for metric in choices if metric in known and metric not in BOOKKEEPING), None)
        if settings.get("data"):  # data may move, so they are known by their name and their hash
            settings["data"] = Path(str(settings["data"])).name
            settings["data_version"] = str(folder.read_versions().get("data", ""))[:20]
        return cls(
            printable(name), settings, rows, evaluation, main, {stated: goal} if stated and goal else {}
        )

    @property
    def seed(self) -> int:
        return seed if isinstance(seed := self.settings.get("seed"), int) else 0

    @property
    def counts(self) -> str:
        """The figure that measures this run's progress."""
        return "samples" if "task" in self.settings else "env_steps"

    @property
    def metrics(self) -> list[str]:
        return [name for name in self.evaluation | self.rows if name not in BOOKKEEPING]

    @property
    def finished(self) -> bool:
        budget = self.settings.get("steps" if self.counts == "env_steps" else "samples")
        return bool(self.evaluation) or (isinstance(budget, int | float) and self.reached() >= budget)

    def reached(self, along: str | None = None) -> float:
        """The env steps or samples so far, or with `along="seconds"` the time."""
        return float(np.fmax.reduce(self.rows.get(along or self.counts, np.zeros(0)), initial=0.0))

    def series(self, metric: str, along: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Where the metric was logged, and its values there."""
        x, y = self.rows.get(along or self.counts), self.rows.get(metric)
        if x is None or y is None:
            return np.zeros(0), np.zeros(0)
        logged = np.isfinite(x) & np.isfinite(y)
        return x[logged], y[logged]

    def late_mean(self, metric: str) -> float | None:
        """The metric's mean over the last tenth of the training for which it was logged."""
        x, y = self.series(metric)
        return float(y[x >= (1 - LAST_SHARE) * x.max()].mean()) if len(x) and x.max() >= 0 else None


def warn_if_unfinished(run: str | Path) -> None:
    with suppress(InputError):  # damaged figures do not keep a checkpoint from playing
        if not RunRecord.read(run, "").finished:
            log.warning(UNFINISHED)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _columns(rows: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [value if type(value := row.get(name)) in (float, int) else None for row in rows]
        column = np.array(values, float)
        if np.isfinite(column).any():
            columns[printable(name)] = np.where(np.isfinite(column), column, np.nan)
    return columns


def _estimates(evaluation: Any) -> dict[str, dict[str, Any]]:
    """A figure that was not finite is stored as null, and stays None."""
    with suppress(TypeError, KeyError, AttributeError):
        return {
            printable(name): {
                key: estimate[key] if _is_number(estimate.get(key)) else None
                for key in ("mean", "low", "high")
            }
            for name, estimate in evaluation["metrics"].items()
        }
    return {}


def _stated_main_metric(folder: RunFolder, settings: dict[str, Any]) -> tuple[str | None, str | None]:
    with suppress(InputError):  # a report needs neither a sound checkpoint nor a task that is installed
        if "task" in settings:
            task = settings_class(settings["task"])
            return task.main_metric, "max" if task.higher_is_better else "min"
        if checkpoint := folder.checkpoints.load(groups=()):
            game = checkpoint.state["game"]
            return game.get("main_metric"), "min" if game.get("lower_is_better") else None
    return None, None


def _settings(config: dict[str, Any]) -> dict[str, Any]:
    """Keys that Huddle has gained since the run get their defaults, or old and new runs would all differ."""
    if "seed" not in config:
        raise InputError("its config.yaml is not that of a run.")
    with suppress(ValueError):
        current = (settings_class(config["task"]) if "task" in config else TrainConfig).model_validate(config)
        config = current.model_dump(mode="json")
        if isinstance(current, TrainConfig):
            for name in current.teams:
                config["teams"][name]["model"] = current.model_of(name).model_dump(mode="json")
    return redacted({printable(key): value for key, value in flatten(config).items() if value != {}})


def identity(value: Any) -> str:
    """Equal for equal config values, such as 1 and 1.0."""
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, default=str)
