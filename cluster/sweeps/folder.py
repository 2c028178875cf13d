"""A sweep's folder: what was asked for, and for each trial a run folder with a small record beside it."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from ...experiment import lease
from ...experiment.config import flatten
from ...experiment.errors import InputError
from ...experiment.metrics_log import plain
from ...experiment.run_folder import DEFAULT_PARENT, DESKTOP_LITTER, RunFolder
from ...experiment.storage import Storage
from .file import EVALUATION

DEFINITION = "sweep.json"
TRIALS = "trials"

State = Literal["unfinished", "finished", "stopped", "failed"]


@dataclass
class Trial:
    name: str
    parameters: dict[str, Any]  # by dotted key
    quantiles: dict[str, float] = field(default_factory=dict)  # the draws behind `parameters`
    state: State = "unfinished"
    error: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)  # the latest value of each, and eval/NAME
    main_metric: str | None = None
    lower_is_better: bool = False  # of the main metric
    at_bands: list[float] = field(default_factory=list)  # the sweep's metric at hyperband's bands
    best: float | None = None  # and its best value so far
    evaluations: dict[str, Any] = field(
        default_factory=dict
    )  # in a scaling study: size -> metric -> estimate
    process_peak_mb: float = 0  # of its process in training; its own only in a scaling study
    wandb_arguments: dict[str, Any] = field(default_factory=dict)  # `parameters` as W&B's server sent them

    @property
    def reason(self) -> str:
        """The error without its traceback, which `error` keeps."""
        lines = (self.error or "").splitlines()
        if lines and lines[0].startswith("Traceback"):
            lines = lines[max(index for index, line in enumerate(lines) if line.startswith("  File ")) :]
            lines = [line for line in lines if not line.startswith(" ")]
        return " ".join(lines)

    @property
    def is_over(self) -> bool:
        """A failed trial is not: the next start tries it again."""
        return self.state in ("finished", "stopped")

    def score(self, metric: str) -> float | None:
        """The metric in the final evaluation if that has it, else its last value in training."""
        name = metric.removeprefix(EVALUATION)
        return self.metrics.get(EVALUATION + name, self.metrics.get(name))


class SweepFolder:
    """Open for one process at a time, within a `with` block."""

    def __init__(self, out: str | Path | None, name: str, definition: Mapping[str, Any]) -> None:
        """Carry on in `out` if it holds this `definition`. By default, start in runs/<name>-<time>."""
        label = re.sub(r"[^\w.-]+", "_", name).strip("._-")[:60] or "sweep"
        self.storage = Storage(out or DEFAULT_PARENT / f"{label}-{time.strftime('%Y%m%d-%H%M%S')}")
        self.path = self.storage.path
        self.name = self.storage.name
        try:
            self._refuse_if_foreign()
            self._lease = lease.Lease(self.storage)
        except OSError as error:
            raise InputError(f"Cannot keep a sweep in {self.path}: {error}") from None
        try:
            self.trials = {trial.name: trial for trial in read_trials(self.path)}
            if self.trials:
                self._refuse_if_changed(json.loads(_as_json(definition)))
            self.write(DEFINITION, _as_json(definition))
        except BaseException:
            self._lease.release()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lease.release()

    def run_path(self, trial: Trial) -> str:
        return self.storage.path_of(f"{TRIALS}/{trial.name}")

    def save(self, trial: Trial) -> None:
        self.trials[trial.name] = trial
        self.write(f"{TRIALS}/{trial.name}.json", _as_json(asdict(trial)))

    def write(self, name: str, content: bytes) -> None:
        self._lease.check()
        self.storage.write(name, content)

    def _refuse_if_foreign(self) -> None:
        if self.storage.is_file():
            raise InputError(f"{self.path} is a file. A sweep needs a new or empty folder.")
        names = set(self.storage.children()) - DESKTOP_LITTER - {lease.FOLDER}
        if names and DEFINITION not in names:
            raise InputError(f"{self.path} holds {min(names)} and no sweep. Choose a new or empty folder.")

    def _refuse_if_changed(self, definition: Mapping[str, Any]) -> None:
        old, new = flatten(_read_json(self.storage, DEFINITION)), flatten(definition)
        changes = [
            f"  {key}: was {old.get(key, 'not set')}, is now {new.get(key, 'not set')}"
            for key in old | new
            if old.get(key, ...) != new.get(key, ...)
        ]
        if changes:
            advice = "Undo the change to carry on, or choose another folder with --out."
            raise InputError("\n".join([f"{self.path} holds a different sweep:", *changes[:10], advice]))


def read_trials(path: str | Path) -> list[Trial]:
    """The trials of the sweep in `path`, whose runs are in trials/<name>. Needs no lease."""
    storage = Storage(path)
    names = [name for name in storage.children(TRIALS) if name.endswith(".json")]
    trials = [Trial(**_read_json(storage, f"{TRIALS}/{name}")) for name in names]
    return [
        # Run folders decide: a trial whose run was deleted is done again.
        trial
        if not trial.is_over or RunFolder.exists(storage.path_of(f"{TRIALS}/{trial.name}"))
        else Trial(trial.name, trial.parameters, trial.quantiles, wandb_arguments=trial.wandb_arguments)
        for trial in sorted(trials, key=lambda trial: (len(trial.name), trial.name))
    ]


def _as_json(data: Mapping[str, Any]) -> bytes:
    return json.dumps(plain(data), indent=1, default=str).encode() + b"\n"


def _read_json(storage: Storage, name: str) -> dict[str, Any]:
    try:
        return json.loads(storage.read(name) or b"")
    except ValueError:
        raise InputError(f"{storage.path}/{name} is damaged.") from None
