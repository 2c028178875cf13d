"""A run's remote runners, which RLlib places and restarts, and which of them can take an order now.

RLlib's own health probe blocks, and its group waits for every runner to start and to stop, even for one whose
node is gone. Here a runner counts as healthy from when it answers a ping until one of its calls fails.
"""

import logging
import time
from typing import TYPE_CHECKING, Any

import cloudpickle
import ray
from ray.exceptions import RayError
from ray.rllib.env.env_runner_group import EnvRunnerGroup

from ..experiment.errors import RunError
from ..experiment.interrupts import StopRequest

if TYPE_CHECKING:
    from .algorithm import TeamPPOConfig

log = logging.getLogger(__name__)

PING_SECONDS = 1.0
STRAGGLER_SECONDS = 15  # at the start, training begins without the runners that are this far behind
INLINE_BYTES = 90_000  # Ray keeps smaller arguments with the actor's record


class NoRunners(RunError):
    """Nothing can be sampled. The learner is sound, so the run can still be saved."""


class RunnerPool:
    def __init__(self, config: "TeamPPOConfig") -> None:
        self._group = EnvRunnerGroup(config=config, local_env_runner=False, _setup=False)
        if len(cloudpickle.dumps(config)) < INLINE_BYTES:  # for a reference, Ray prints an error line
            self._group._remote_config_obj_ref = config  # pyright: ignore[reportAttributeAccessIssue]
        self._group._setup(config=config, num_env_runners=config.layout.runners, local_env_runner=False)
        self.actors: dict[int, Any] = dict(self._group._worker_manager.actors())  # numbered from 1
        self.interrupt = StopRequest()
        self._patience = config.plan.config.resources.patience
        self._healthy: set[int] = set()
        self._pings: dict[Any, int] = {}
        self._ping_due = dict.fromkeys(self.actors, 0.0)
        self._started = False

    def healthy(self) -> list[int]:
        """The runners that can take an order. Waits only at the start, and while there is none."""
        self._poll(0)
        since, count = time.monotonic(), len(self._healthy)
        while not self._healthy or (not self._started and count < len(self.actors)):
            waited = time.monotonic() - since
            if self._healthy and waited > STRAGGLER_SECONDS:
                log.warning("Starting with %d of %d runners.", count, len(self.actors))
                break
            if self.interrupt.requested or (not self._healthy and waited > self._patience):
                raise NoRunners(f"No runner has been healthy for {waited:.0f} s (resources.wait_seconds).")
            self._poll(0.1)
            if len(self._healthy) > count:
                since, count = time.monotonic(), len(self._healthy)
        self._started = True
        return sorted(self._healthy)

    def lose(self, runner: int) -> None:
        self._healthy.discard(runner)
        self._ping_due[runner] = time.monotonic() + PING_SECONDS
        log.warning("Runner %d was lost; %d of %d remain.", runner, len(self._healthy), len(self.actors))

    def close(self) -> None:
        """Let the healthy runners close their games, then end them all."""
        calls = [self.actors[runner].stop.remote() for runner in self._healthy]
        ray.wait(calls, num_returns=len(calls), timeout=5)
        self._group._worker_manager.clear()

    def _poll(self, seconds: float) -> None:
        now = time.monotonic()
        for runner in [runner for runner, due in self._ping_due.items() if due <= now]:
            del self._ping_due[runner]
            self._pings[self.actors[runner].ping.remote()] = runner
        if not self._pings:
            time.sleep(seconds)
            return
        for ping in ray.wait(list(self._pings), num_returns=len(self._pings), timeout=seconds)[0]:
            runner = self._pings.pop(ping)
            try:
                ray.get(ping)
            except RayError as error:
                if getattr(error, "actor_init_failed", False):
                    raise RunError(f"A runner cannot start:\n{error}") from None
                self._ping_due[runner] = now + PING_SECONDS
                continue
            self._healthy.add(runner)
            if self._started:
                log.info("Runner %d is back; %d of %d play.", runner, len(self._healthy), len(self.actors))
