"""Runs the trials that a `Supplier` hands out, side by side on Ray Tune, and records what becomes of them."""

import logging
import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.execution import class_cache
from ray.tune.experiment import Trial as TuneTrial
from ray.tune.search import Searcher

from ...experiment.config import ResourcesConfig, merge
from ...experiment.interrupts import StopRequest
from ...experiment.yaml_text import dump_yaml
from .folder import Trial
from .resources import Capacity
from .supplier import Supplier
from .trial import Job, ask_to_stop, run_trial

log = logging.getLogger(__name__)

SAVE_SECONDS = 20.0  # after an interrupt, for trials to end their iteration and save
STATUS_SECONDS = 30.0
CRASH_RETRIES = 2  # of a trial whose process or node died; each goes on from the last checkpoint

TUNE_VARIABLES = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune's own would end the trials unsaved
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # Tune's snapshots are never read
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _Halt(Exception):
    """Leaves Tune's loop."""


def run_pool(supplier: Supplier, capacity: Capacity, slots: int, stop: StopRequest) -> None:
    """Return when the supplier has no more trials, or soon after `stop` is requested."""
    pool = _Pool(supplier, capacity, slots, stop)
    trainable = tune.with_resources(run_trial, lambda config: tune.PlacementGroupFactory(config["bundles"]))
    with _plain_tune(slots) as scratch, suppress(_Halt):
        tune.run(  # unlike `Tuner`, it pickles neither the searcher nor the callbacks
            trainable,
            search_alg=_Suggestions(pool),
            callbacks=[pool],
            num_samples=-1,
            reuse_actors=supplier.shares_processes,
            max_failures=CRASH_RETRIES,
            raise_on_failed_trial=False,
            storage_path=scratch,
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )


@contextmanager
def _plain_tune(slots: int) -> Iterator[str]:
    """Tune as a scheduler only: it prints nothing, and its files go into the yielded folder."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, TUNE_VARIABLES, TUNE_MAX_PENDING_TRIALS_PG=str(slots)))
        # Tune would copy AWS keys into each actor's runtime_env, which the cluster's API shows in clear.
        stack.enter_context(patch.object(class_cache, "ENV_VARS_TO_PROPAGATE", set()))
        stack.enter_context(patch.dict(class_cache.DEFAULT_ENV_VARS, RAY_CHDIR_TO_TRIAL_DIR="0"))
        logger = logging.getLogger("ray.tune")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        yield stack.enter_context(tempfile.TemporaryDirectory(prefix="huddle-tune-"))


class _Suggestions(Searcher):
    def __init__(self, pool: "_Pool") -> None:
        super().__init__()
        self._pool = pool

    def suggest(self, trial_id: str) -> Any:
        return self._pool.suggest(trial_id)

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        """The pool hears of it as a callback."""


class _Pool(tune.Callback):
    def __init__(self, supplier: Supplier, capacity: Capacity, slots: int, stop: StopRequest) -> None:
        self._supplier, self._capacity, self._slots, self._stop = supplier, capacity, slots, stop
        self._live: dict[str, Trial] = {}  # by Tune's id
        self._training: set[str] = set()  # those that have reported, and so have something to save
        self._cut_short: set[str] = set()  # those that the supplier has stopped for good
        self._token = uuid.uuid4().hex
        self._deadline: float | None = None
        self._next_status = time.monotonic() + STATUS_SECONDS

    def suggest(self, tune_id: str) -> Any:
        if self._stop.requested or self._supplier.is_exhausted():
            return Searcher.FINISHED
        if len(self._live) >= self._slots or (trial := self._supplier.next_trial()) is None:
            return None
        trial.state, trial.error = "unfinished", None
        self._live[tune_id] = trial
        self._supplier.folder.save(trial)
        try:
            config = self._supplier.config_of(trial)
            reservation = self._capacity.reserve(
                ResourcesConfig.validate(config.get("resources", {}), "resources")
            )
        except ValueError as error:
            self._end(tune_id, "failed", str(error))
            return None
        log.info("Trial %s starts%s", trial.name, self._supplier.describe(trial))
        job = Job(
            config=merge(config, {"resources": reservation.resources.model_dump()}),
            out=self._supplier.folder.run_path(trial),
            stop_key=self._token + tune_id,
            **self._supplier.job_options(trial),
        )
        # As text, since Tune would read meanings of its own into a config's keys.
        return {"job": dump_yaml(asdict(job)), "bundles": reservation.bundles}

    def on_step_begin(self, iteration: int, trials: list[TuneTrial], **info: Any) -> None:
        for tune_id, trial in self._live.items():
            if tune_id not in self._cut_short and self._supplier.is_called_off(trial):
                self._cut(tune_id)
        if self._stop.requested:
            self._wind_down(trials)
        elif time.monotonic() > self._next_status and self._live:
            self._next_status = time.monotonic() + STATUS_SECONDS
            log.info("%s", self._supplier.status(list(self._live.values())))

    def on_trial_result(
        self, iteration: int, trials: list[TuneTrial], trial: TuneTrial, result: dict, **info: Any
    ) -> None:
        tune_id, fields = trial.trial_id, dict(result["trial"])
        record, state = self._live[tune_id], fields.pop("state", None)
        vars(record).update(fields)
        for warning in result["warnings"]:
            log.warning("Trial %s: %s", record.name, warning)
        if state == "stopped" and tune_id not in self._cut_short:
            state = "unfinished"  # it was interrupted, and will go on
        if state:
            self._end(tune_id, state, record.error)
            return
        self._training.add(tune_id)
        if tune_id not in self._cut_short and self._supplier.falls_behind(record):
            self._cut(tune_id)

    def on_trial_error(self, iteration: int, trials: list[TuneTrial], trial: TuneTrial, **info: Any) -> None:
        if trial.trial_id in self._live and not self._stop.requested:
            error = f"Its process died {CRASH_RETRIES + 1} times, as it does when memory runs out."
            self._end(trial.trial_id, "failed", error)

    def _cut(self, tune_id: str) -> None:
        self._cut_short.add(tune_id)
        ask_to_stop(self._token + tune_id)

    def _end(self, tune_id: str, state: Any, error: str | None) -> None:
        trial = self._live.pop(tune_id)
        self._training.discard(tune_id)
        trial.state, trial.error = state, error
        self._supplier.folder.save(trial)
        self._supplier.ended(trial)

    def _wind_down(self, trials: list[TuneTrial]) -> None:
        if self._deadline is None:
            log.info("Stopping: the running trials are saving.")
            self._deadline = time.monotonic() + SAVE_SECONDS
            self._supplier.close()
            for tune_id in self._live:
                ask_to_stop(self._token + tune_id)
        if self._training and time.monotonic() < self._deadline:
            return
        for trial in trials:
            if trial.trial_id in self._live and (actor := trial.temporary_state.ray_actor):
                ray.kill(actor)
        raise _Halt
