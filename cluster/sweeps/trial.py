"""One trial, inside its Tune actor: it calls `train` or `resume` and reports metrics."""

import logging
import math
import os
import resource
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.experimental import internal_kv

from ...experiment.errors import InputError, RunError
from ...experiment.metrics_log import plain
from ...experiment.run_folder import RunFolder
from ...experiment.runs import MACHINE_KEYS, Progress
from ...experiment.yaml_text import dump_yaml, parse_yaml
from ...supervised.any_run import package_of
from .file import EVALUATION

log = logging.getLogger(__name__)

REPORT_SECONDS = 5.0  # training waits while Tune takes a report, so most iterations send none


@dataclass(frozen=True)
class Job:
    """All that a trial is told. Ray keeps it in clear, so it never holds a key or token."""

    config: dict[str, Any]
    out: str
    stop_key: str
    metric: str | None = None  # for hyperband, with its `sign` and `bands`
    sign: int = 1
    bands: list[int] = field(default_factory=list)
    wandb_variables: dict[str, str] = field(default_factory=dict)  # for a trial that W&B handed out
    wandb_arguments: dict[str, Any] = field(default_factory=dict)
    evaluations: dict[str, dict[str, Any]] = field(default_factory=dict)  # further ones: label -> overrides
    episodes: int = 0  # of each of those


# Tune can only end a trial at once, with no checkpoint. So the request to save and stop goes through
# Ray's key-value store, which unlike an actor costs no process, and unlike a file no shared disk.
def ask_to_stop(stop_key: str) -> None:
    internal_kv._internal_kv_put(stop_key, b"stop", namespace="huddle")


def _is_asked_to_stop(stop_key: str) -> bool:
    return internal_kv._internal_kv_exists(stop_key, namespace="huddle")


def run_trial(tune_config: dict[str, Any]) -> None:
    """An error is reported rather than raised, which keeps the actor and its imports for the next trial."""
    job = Job(**parse_yaml(tune_config["job"], "a trial"))
    reporter = _Reporter(job)
    logger = logging.getLogger("huddle")
    logger.addHandler(reporter)
    try:
        with _as_wandb_agent(job):
            outcome = _train(job, reporter)
    except (InputError, RunError) as error:
        outcome = {"state": "failed", "error": str(getattr(error, "cause", error))}
    except Exception:
        outcome = {"state": "failed", "error": traceback.format_exc()}
    finally:
        logger.removeHandler(reporter)
    reporter.send(outcome)


def _train(job: Job, reporter: "_Reporter") -> dict[str, Any]:
    runs = package_of(job.config)
    if RunFolder.exists(job.out):
        machine = {key: job.config[key] for key in MACHINE_KEYS if key in job.config}
        run = runs.resume(job.out, machine, on_progress=reporter.on_progress)
    else:
        run = runs.train(job.config, out=job.out, on_progress=reporter.on_progress)
    reporter.read_run()
    chosen = getattr(run, "validation", {})  # a supervised run's best weights need not be its last
    reporter.metrics |= _numbers({f"validation/{name}": value for name, value in chosen.items()})
    for name, estimate in (run.evaluation or {}).get("metrics", {}).items():
        reporter.metrics |= _numbers({EVALUATION + name: estimate["mean"]})
    evaluations = {}
    for label, overrides in job.evaluations.items():
        if not run.finished or _is_asked_to_stop(job.stop_key):
            return {"state": "stopped"}
        try:
            evaluations[label] = runs.evaluate(job.out, overrides, episodes=job.episodes)["metrics"]
        except InputError as error:  # such as a model that fits one team size only
            log.warning("not evaluated with %s. %s", overrides, error)
    state = "finished" if run.finished else "stopped"
    main = {"main_metric": run.main_metric, "lower_is_better": run.lower_is_better}
    return {"state": state, "evaluations": plain(evaluations), **main}


class _Reporter(logging.Handler):
    """Tells the driver the metrics, and any warnings, which would else stay in a worker's log."""

    def __init__(self, job: Job) -> None:
        super().__init__(logging.WARNING)
        self.metrics: dict[str, float] = {}
        self._job = job
        self._curve: list[float] = []
        self._warnings: list[str] = []
        self._sent: float | None = None

    def emit(self, record: logging.LogRecord) -> None:
        self._warnings.append(record.getMessage())

    def on_progress(self, progress: Progress) -> bool:
        logged = len(self._curve)
        if self._sent is None:
            self.read_run()  # a resumed run has earlier rows
        else:
            self._take(progress.row)
        at_band = len(self._curve) > logged and len(self._curve) in self._job.bands
        is_last = progress.done >= progress.total_steps
        if self._sent is None or at_band or is_last or time.monotonic() - self._sent > REPORT_SECONDS:
            # Returns once the driver has decided.
            self.send({"main_metric": progress.main_metric, "process_peak_mb": _process_peak_mb()})
        return _is_asked_to_stop(self._job.stop_key)

    def read_run(self) -> None:
        self._curve = []
        for row in RunFolder.open(self._job.out).metrics.read():
            self._take(row)

    def send(self, fields: Mapping[str, Any]) -> None:
        """`fields` and the rest of `trial` are those of `folder.Trial`."""
        curve, sign = self._curve, self._job.sign
        at_bands = [curve[band - 1] for band in self._job.bands if band <= len(curve)]
        best = max(curve, key=lambda value: sign * value, default=None)
        trial = {"metrics": dict(self.metrics), "at_bands": at_bands, "best": best, **fields}
        warnings, self._warnings = self._warnings, []
        tune.report({"trial": trial, "warnings": warnings})
        self._sent = time.monotonic()

    def _take(self, row: Mapping[str, Any]) -> None:
        numbers = _numbers(row)
        self.metrics |= numbers
        if self._job.metric in numbers:
            self._curve.append(numbers[self._job.metric])


def _process_peak_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)


def _numbers(row: Mapping[str, Any]) -> dict[str, float]:
    return {
        key: value for key, value in row.items() if isinstance(value, int | float) and math.isfinite(value)
    }


@contextmanager
def _as_wandb_agent(job: Job) -> Iterator[None]:
    """The run joins its W&B Sweep just as under `wandb agent`: by variables and a file of its parameters."""
    if not job.wandb_variables:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="huddle-") as folder:
        file = Path(folder) / "parameters.yaml"
        file.write_text(dump_yaml({"wandb_version": 1, **job.wandb_arguments}), encoding="utf-8")
        with patch.dict(os.environ, job.wandb_variables, WANDB_SWEEP_PARAM_PATH=str(file)):
            yield
