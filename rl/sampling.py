"""Deals a run's blocks of games to its runners, and collects what they played."""

import logging
import time
from typing import TYPE_CHECKING, Any

import ray
from ray.exceptions import RayError

from ..experiment.interrupts import StopRequest
from ..pettingzoo_envs.team_env import Arrays
from .runner import Delivery, Order, TeamRunner
from .runner_pool import NoRunners, RunnerPool

if TYPE_CHECKING:
    from .algorithm import TeamPPOConfig

log = logging.getLogger(__name__)

SILENCE_SECONDS = 120  # a longer rollout is reported, since the game may hang
STOP_SECONDS = 15  # a stop waits no longer for a rollout
MOST_TRIES = 5  # at one iteration's blocks


class LocalSampler:
    """One runner in this process. An `EnvRunnerGroup` would start Ray even for that."""

    overlaps = False

    def __init__(self, config: "TeamPPOConfig") -> None:
        self.runner = TeamRunner(config=config, worker_index=0)
        self._order: Order | None = None

    def request(self, order: Order) -> None:
        self._order = order

    def collect(self) -> Delivery:
        assert self._order is not None
        delivery = self.runner.sample(self._order)
        assert isinstance(delivery, Delivery)
        return delivery

    def watch(self, interrupt: StopRequest) -> None:
        """Nothing here ever waits."""

    def get_state(self) -> dict[int, Arrays]:
        return self.runner.get_state()

    def set_state(self, state: dict[int, Arrays]) -> None:
        self.runner.set_state(state)

    def close(self) -> None:
        self.runner.stop()


class RemoteSampler:
    """A lost runner's blocks go to the others until it is back, so every iteration has its full batch."""

    overlaps = True

    def __init__(self, config: "TeamPPOConfig") -> None:
        self.pool = RunnerPool(config)
        self._order: Order | None = None
        self._calls: dict[Any, int] = {}  # a call in flight -> its runner
        self._iteration = -1
        self._tries = 0

    def request(self, order: Order) -> None:
        self._order = order
        self._deal(order)

    def collect(self) -> Delivery:
        order = self._order
        assert order is not None
        collected, since, patience = Delivery({}, {}), time.monotonic(), SILENCE_SECONDS
        while missing := {
            number: games for number, games in order.blocks.items() if number not in collected.samples
        }:
            if not self._calls:
                self._deal(order._replace(blocks=missing))
            waited = time.monotonic() - since
            if self.pool.interrupt.requested and waited > STOP_SECONDS:
                raise NoRunners("The runners did not finish their rollout in time for the stop.")
            if waited > patience:
                patience *= 2
                log.warning(
                    "Runner %d has been in one rollout for %.0f s.", min(self._calls.values()), waited
                )
            for call in ray.wait(list(self._calls), num_returns=len(self._calls), timeout=1.0)[0]:
                runner = self._calls.pop(call)
                try:
                    delivery = ray.get(call)
                except RayError:
                    self.pool.lose(runner)
                    continue
                if isinstance(delivery, Exception):
                    raise delivery
                collected.samples.update(delivery.samples)
                collected.memory.update(delivery.memory)
        return collected

    def watch(self, interrupt: StopRequest) -> None:
        """Give up waiting for runners once a stop is requested."""
        self.pool.interrupt = interrupt

    def get_state(self) -> dict[int, Arrays]:
        """Nothing: the runners are an iteration ahead, so a resumed run begins new episodes."""
        return {}

    def set_state(self, state: dict[int, Arrays]) -> None:
        pass

    def close(self) -> None:
        self.pool.close()

    def _deal(self, order: Order) -> None:
        self._tries = self._tries + 1 if order.iteration == self._iteration else 1
        self._iteration = order.iteration
        if self._tries > MOST_TRIES:
            raise NoRunners(
                f"Runners were lost {MOST_TRIES} times over in one iteration. "
                "The game may crash its process, or the nodes may lack memory."
            )
        healthy = self.pool.healthy()
        shares: dict[int, dict[int, int]] = {}
        for number, games in order.blocks.items():
            home = (
                number % len(self.pool.actors) + 1
            )  # a block stays with one runner, which holds its episodes
            shares.setdefault(home if home in healthy else healthy[number % len(healthy)], {})[number] = games
        self._calls = {
            self.pool.actors[runner].sample.remote(order._replace(blocks=share)): runner
            for runner, share in shares.items()
        }
