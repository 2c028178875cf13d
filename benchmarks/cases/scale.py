"""The cost of one agent step, in time and memory, as the city grows."""

from collections.abc import Iterator, Mapping
from functools import partial

from figures import Figure, Spread
from harness import Harness

from .races import windows

CARS = (10, 100, 1_000, 10_000)
NEXT_TO_NO_BATCH = {"env.n_agents": 10, "algo.games": 4, "algo.rollout": 8, "algo.minibatches": 1}


def city(harness: Harness, channel: str) -> Iterator[Figure]:
    def train(overrides: Mapping[str, int], **job: float) -> dict:
        launch = partial(
            harness.huddle, "city.yaml", {"model.channel": channel, **overrides}, memory=True, **job
        )
        result = launch()
        return launch() if result["compile_seconds"] else result  # the compiler's memory would count too

    # The idle process has trained too, so that libraries and compiled code do not dilute the differences.
    idle = windows([train(NEXT_TO_NO_BATCH, windows=1, seconds=0.5)], "peak_bytes").median
    yield Figure("idle process", Spread.of([idle / 2**20]), "MiB")
    times, sizes = [], []
    for cars in CARS:
        result = train({"env.n_agents": cars}, windows=harness.repeats, seconds=harness.seconds / 2)
        peak = max(window["peak_bytes"] for window in result["windows"])
        times.append(Spread.of([1e6 / window["agent_steps_per_second"] for window in result["windows"]]))
        sizes.append(Spread.of([max(peak - idle, 1) / result["agent_steps_per_iteration"]]))
        yield Figure(f"{cars:,} cars, time", times[-1], "µs per agent step")
        yield Figure(f"{cars:,} cars, peak memory above idle", sizes[-1], "bytes per agent step")
    for name, costs in (("time", times), ("memory", sizes)):
        best, *_, worst = sorted(costs, key=lambda cost: cost.median)
        yield Figure(f"{name} per agent step, worst size / best", worst / best, "x", at_most=1.5)


def city_mean(harness: Harness) -> Iterator[Figure]:
    """The city with 10 to 10,000 cars, mean channel"""
    return city(harness, "mean")


def city_local(harness: Harness) -> Iterator[Figure]:
    """The city with 10 to 10,000 cars, local channel"""
    return city(harness, "local")
