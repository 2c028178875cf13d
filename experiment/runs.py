"""What every kind of run does alike: report progress, save on time, stop on request, and carry on."""

import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .config import GAME_FOLDER, flatten, merge
from .errors import InputError
from .interrupts import Interrupted, StopRequest
from .run_folder import RunFolder
from .tracking import Tracker

EVALUATION = "evaluation.json"
MACHINE_KEYS = ("resources", "wandb", "checkpoint")  # sections that do not decide a run's result
NOTHING_TO_DO = "The run has finished, so there is nothing to do. Raise `%s` to train further."


@dataclass(frozen=True)
class Progress:
    row: dict[str, Any]  # the new line of metrics.jsonl
    total_steps: int
    main_metric: str
    step_key: str = "env_steps"  # "samples" in a supervised run

    @property
    def done(self) -> int:
        return self.row[self.step_key]


OnProgress = Callable[[Progress], bool | None]  # called for each row of metrics; True saves and stops the run


@dataclass(frozen=True)
class RunPath:
    """A run's result, which can stand wherever its path can."""

    path: str

    def __fspath__(self) -> str:
        return self.path

    __str__ = __fspath__


class Recorder:
    """Keeps a training loop's time and records. It is made anew when training restarts from a checkpoint."""

    def __init__(
        self,
        folder: RunFolder,
        tracker: Tracker,
        on_row: Callable[[dict[str, Any]], bool | None],
        save: Callable[[float], None],
        *,
        every_seconds: float,
        step: int,
        seconds: float,
        interrupt: StopRequest,
    ) -> None:
        self._folder, self._tracker, self._on_row, self._save = folder, tracker, on_row, save
        self._every_seconds, self._interrupt = every_seconds, interrupt
        self._step = step
        self._saved_at = self._logged_at = time.monotonic()
        self._origin = self._logged_at - seconds

    def record(self, step: int, row: Mapping[str, Any] | None, *, is_last: bool) -> bool:
        """Log `row` with its time and speed, and save if that is due. Returns whether to stop."""
        now, key, stop = time.monotonic(), self._tracker.step_key, False
        if row is not None:
            speed = (step - self._step) / (now - self._logged_at)
            timed = {key: step, "seconds": round(now - self._origin, 4), f"{key}_per_second": round(speed, 1)}
            self._step, self._logged_at = step, now
            row = {**timed, **row} | timed
            self._tracker.log(row)
            stop = bool(self._on_row(row))
        interrupted = self._interrupt.requested
        if stop or interrupted or is_last or now - self._saved_at >= self._every_seconds:
            self.save(now)
        if interrupted:
            raise self.interrupted(step)
        return stop

    def save(self, now: float | None = None) -> None:
        self._save((now or self._logged_at) - self._origin)
        self._saved_at = time.monotonic()

    def interrupted(self, step: int) -> Interrupted:
        unit = self._tracker.step_key.replace("_", " ")
        return Interrupted(f"Stopped and saved at {step:,} {unit}. {how_to_resume(self._folder)}")


def how_to_resume(folder: RunFolder) -> str:
    return f"Carry on with `huddle resume {shlex.quote(folder.path)}`."


def save_evaluation(folder: RunFolder, tracker: Tracker, evaluation: Mapping[str, Any]) -> None:
    folder.write_json(EVALUATION, evaluation)
    tracker.log_evaluation(evaluation)


def refuse_other_run(
    folder: RunFolder, stored: Mapping[str, Any], wanted: Mapping[str, Any], files: Mapping[str, Path]
) -> None:
    """To be carried on, the run in `folder` must have the wanted config and the same `files`."""
    there, here = flatten(stored), flatten(wanted)
    differences = [
        f"{key} is {there.get(key)!r} there and {here.get(key)!r} here"
        for key in sorted(there.keys() | here.keys())
        if there.get(key) != here.get(key)
    ] + [
        f"{name} has been edited"
        for name, file in files.items()
        if folder.storage.read(f"{GAME_FOLDER}/{name}") != file.read_bytes()
    ]
    if differences:
        raise InputError(
            f"{folder.path} holds a different run: {'; '.join(differences[:5])}. "
            "Choose another folder, or carry that run on as it is with `huddle resume`."
        )


def refuse_changes(
    stored: Mapping[str, Any], changes: Mapping[str, Any], is_fixed: Callable[[str], bool]
) -> None:
    before = flatten(stored)
    for key, value in flatten(merge(stored, changes)).items():
        if value != before.get(key) and is_fixed(key):
            raise InputError(
                f"{key} cannot change when a run resumes. To build on this run's weights, "
                "start a new one with init_from=RUN."
            )


def is_under(key: str, sections: Sequence[str]) -> bool:
    """Whether a dotted key is one of `sections`, or lies in one."""
    return any(f"{key}.".startswith(f"{section}.") for section in sections)
