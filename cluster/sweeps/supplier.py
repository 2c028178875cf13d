"""Where trials come from: what every source has in common, and the search that a sweep file describes."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ...experiment.config import flatten, merge
from . import hyperband, search
from .file import EVALUATION
from .folder import SweepFolder, Trial
from .plan import Sweep

log = logging.getLogger(__name__)

SHOWN_TRIALS = 4  # in a status line


class Supplier(ABC):
    shares_processes = True  # a trial takes over the actor of one that has ended, and so its imports

    def __init__(self, sweep: Sweep, folder: SweepFolder) -> None:
        self.sweep = sweep
        self.folder = folder

    @abstractmethod
    def is_exhausted(self) -> bool:
        """Whether no further trial will come."""

    @abstractmethod
    def next_trial(self) -> Trial | None:
        """A trial for a free slot, or None if there is none just now."""

    def begin(self, slots: int) -> None:  # noqa: B027
        """Called once it is known how many trials can run at once."""

    def close(self) -> None:  # noqa: B027
        """No further trial will be asked for."""

    def falls_behind(self, trial: Trial) -> bool:
        """Whether to stop a trial for what it has just reported."""
        return False

    def is_called_off(self, trial: Trial) -> bool:
        """Whether to stop a trial for an outside reason. Asked several times a second."""
        return False

    def config_of(self, trial: Trial) -> dict[str, Any]:
        config, file = self.sweep.config_of(trial.parameters), self.sweep.file
        group = (config.get("wandb") or {}).get("group") or file.name or self.folder.name
        return merge(config, {"wandb": {"group": group, "name": f"{group}-{trial.name}"}})

    def job_options(self, trial: Trial) -> dict[str, Any]:
        """Further fields of the trial's `Job`."""
        return {}

    @property
    def sign(self) -> int:
        """A score times this is better when higher."""
        by_default = not self.sweep.metric and any(
            each.lower_is_better for each in self.folder.trials.values()
        )
        return -1 if by_default else self.sweep.sign

    def score(self, trial: Trial) -> float | None:
        return trial.score(self.sweep.metric or trial.main_metric or "")

    def ended(self, trial: Trial) -> None:
        if trial.state == "failed":
            log.warning("Trial %s failed: %s", trial.name, (trial.error or "").rstrip())
        else:
            word = "is saved" if trial.state == "unfinished" else trial.state
            log.info("Trial %s %s %s", trial.name, word, self._progress(trial))

    def describe(self, trial: Trial) -> str:
        fixed = [name for name, parameter in self.sweep.parameters.items() if parameter.is_fixed]
        swept = [f"{key}={show(value)}" for key, value in trial.parameters.items() if key not in fixed]
        return f": {' '.join(swept)}" if swept else ""

    def status(self, live: Sequence[Trial]) -> str:
        over = sum(trial.is_over for trial in self.folder.trials.values())
        shown = [f"{trial.name} {self._progress(trial)}" for trial in live[:SHOWN_TRIALS]]
        return f"{over} done, {len(live)} under way: {'; '.join(shown)}"

    def _progress(self, trial: Trial) -> str:
        key = "env_steps" if "env_steps" in trial.metrics else "samples"
        if key not in trial.metrics:
            return "before its first iteration"
        metric = self.sweep.metric or trial.main_metric
        return f"at {trial.metrics[key]:,.0f} {key.replace('_', ' ')}, {metric} {show(self.score(trial))}"


class Search(Supplier):
    """The trials numbered 0 to `size` - 1. Those that the folder has are not drawn again."""

    def __init__(self, sweep: Sweep, folder: SweepFolder, size: int) -> None:
        super().__init__(sweep, folder)
        self._waiting = [number for number in reversed(range(size)) if not self._is_over(number)]
        if any(map(self._ends_search, folder.trials.values())):
            self._draw_no_more()

    def is_exhausted(self) -> bool:
        return not self._waiting

    def next_trial(self) -> Trial:
        number, parameters = self._waiting.pop(), self.sweep.parameters
        if known := self.folder.trials.get(_name(number)):
            return known
        if self.sweep.file.method == "grid":
            return Trial(_name(number), flatten(search.grid_values(parameters, number)))
        if self.sweep.file.method == "random":
            quantiles = search.random_quantiles(parameters, number)
        else:
            quantiles = search.bayes_quantiles(parameters, number, *self._evidence())
        return Trial(_name(number), flatten(search.values_at(parameters, quantiles)), quantiles)

    def job_options(self, trial: Trial) -> dict[str, Any]:
        if not (rule := self.sweep.file.early_terminate):
            return {}
        metric = (self.sweep.metric or "").removeprefix(EVALUATION)
        return {"metric": metric, "sign": self.sweep.sign, "bands": rule.bands()}

    def falls_behind(self, trial: Trial) -> bool:
        rule = self.sweep.file.early_terminate
        return bool(
            rule and hyperband.falls_behind(trial, self.folder.trials.values(), rule, self.sweep.sign)
        )

    def ended(self, trial: Trial) -> None:
        super().ended(trial)
        if self._waiting and self._ends_search(trial):
            self._draw_no_more()

    def _draw_no_more(self) -> None:
        self._waiting = [number for number in self._waiting if _name(number) in self.folder.trials]

    def _ends_search(self, trial: Trial) -> bool:
        metric, sign = self.sweep.file.metric, self.sweep.sign
        if trial.state != "finished" or not metric:
            return False
        if (score := self.score(trial)) is None:  # an outside game's metrics are known only once it is played
            return not any(self.score(other) is not None for other in self.folder.trials.values())
        if metric.target is None or sign * score < sign * metric.target:
            return False
        log.info(
            "Trial %s has reached the target of %g, so no further trial starts.", trial.name, metric.target
        )
        return True

    def _evidence(self) -> tuple[list[tuple[search.Quantiles, float]], list[search.Quantiles]]:
        """Trials that failed or were stopped rank below all that finished."""
        results, running = [], []
        for trial in self.folder.trials.values():
            score = self.score(trial) if trial.state == "finished" else None
            if trial.state == "unfinished":
                running.append(trial.quantiles)
            else:
                results.append((trial.quantiles, -math.inf if score is None else self.sweep.sign * score))
        return results, running

    def _is_over(self, number: int) -> bool:
        trial = self.folder.trials.get(_name(number))
        return trial is not None and trial.is_over


def show(value: Any) -> str:
    return "n/a" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _name(number: int) -> str:
    return f"{number:03d}"
