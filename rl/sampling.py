"""Deals a run's blocks of games to its runners, and collects what they played."""

import logging
import time
from typing import TYPE_CHECKING

from ray.rllib.env.env_runner_group import EnvRunnerGroup

from ..experiment.errors import RunError
from ..pettingzoo_envs.team_env import Arrays
from .runner import Delivery, Order, TeamRunner

if TYPE_CHECKING:
    from .algorithm import TeamPPOConfig

log = logging.getLogger(__name__)

NO_RUNNER_SECONDS = 120  # with no healthy runner for this long, the run fails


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

    def get_state(self) -> dict[int, Arrays]:
        return self.runner.get_state()

    def set_state(self, state: dict[int, Arrays]) -> None:
        self.runner.set_state(state)

    def close(self) -> None:
        self.runner.stop()


class RemoteSampler:
    """Runners that RLlib places and restarts. A lost runner's blocks go to the others until it is back."""

    overlaps = True

    def __init__(self, config: "TeamPPOConfig") -> None:
        self.group = EnvRunnerGroup(config=config, local_env_runner=False)
        self._runners = config.layout.runners
        self._order: Order | None = None
        self._busy: set[int] = set()

    def request(self, order: Order) -> None:
        self._order = order
        self._deal(order)

    def collect(self) -> Delivery:
        order = self._order
        assert order is not None
        collected = Delivery({}, {})
        while missing := {
            number: games for number, games in order.blocks.items() if number not in collected.samples
        }:
            if not self._busy:
                self._deal(order._replace(blocks=missing))
            for runner, delivery in self.group.fetch_ready_async_reqs(timeout_seconds=1.0):
                if isinstance(delivery, Exception):
                    raise delivery
                assert isinstance(delivery, Delivery)
                self._busy.discard(runner)
                collected.samples.update(delivery.samples)
                collected.memory.update(delivery.memory)
            self._busy &= set(self.group.healthy_worker_ids())
        return collected

    def get_state(self) -> dict[int, Arrays]:
        """Nothing: the runners are an iteration ahead, so a resumed run begins new episodes."""
        return {}

    def set_state(self, state: dict[int, Arrays]) -> None:
        pass

    def close(self) -> None:
        self.group.stop()

    def _deal(self, order: Order) -> None:
        healthy = self._healthy_runners()
        shares: dict[int, dict[int, int]] = {}
        for number, games in order.blocks.items():
            home = number % self._runners + 1  # a block stays with one runner, which holds its episodes
            shares.setdefault(home if home in healthy else healthy[number % len(healthy)], {})[number] = games
        orders = [{"order": order._replace(blocks=share)} for share in shares.values()]
        self.group.foreach_env_runner_async("sample", kwargs=orders, remote_worker_ids=list(shares))
        self._busy = set(shares)

    def _healthy_runners(self) -> list[int]:
        deadline = time.monotonic() + NO_RUNNER_SECONDS
        while True:
            self.group.probe_unhealthy_env_runners(timeout_seconds=0.05)
            if healthy := self.group.healthy_worker_ids():
                return healthy
            if time.monotonic() > deadline:
                raise RunError(f"No runner has been healthy for {NO_RUNNER_SECONDS} s.")
            time.sleep(0.5)
