"""The arithmetic behind the benchmark's figures."""

from pathlib import Path
from runpy import run_path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
figures = run_path(str(BENCHMARKS / "figures.py"))
Figure, Spread = figures["Figure"], figures["Spread"]
Meter = run_path(str(BENCHMARKS / "drivers" / "meter.py"))["Meter"]


def play(job, iterations):
    """Feeds (time, env steps, episodes, their mean return) to a meter, and returns it with its answers."""
    meter, stops = Meter(job), []
    for now, steps, episodes, mean in iterations:
        meter.now = lambda now=now: now
        stops.append(meter.iteration(steps, 3 * steps, episodes, mean))
    return meter, stops


def test_a_ratio_is_of_medians_and_its_range_covers_every_pairing():
    assert Spread.of([300, 180, 200]) / Spread.of([100, 50, 90, 70]) == Spread(2.5, 1.8, 6.0)


@pytest.mark.parametrize(
    ("target", "verdict"),
    [
        ({"at_least": 1.8}, "met"),
        ({"at_least": 2.5}, "met, unsure"),
        ({"at_least": 3}, "missed, unsure"),
        ({"at_least": 7}, "missed"),
        ({"at_most": 6}, "met"),
        ({"at_most": 2}, "missed, unsure"),
        ({}, ""),
    ],
)
def test_the_median_decides_and_a_target_within_the_range_is_flagged(target, verdict):
    assert Figure("ratio", Spread(2.5, 1.8, 6.0), **target).verdict == verdict


def test_windows_leave_out_start_up_and_hold_whole_iterations():
    times = [10, 10.5, 11, 12, 13.5, 15.5]
    meter, stops = play({"windows": 2, "seconds": 2}, [(t, 100 * (i + 1), 0, 0) for i, t in enumerate(times)])
    assert meter.result["first_iteration_seconds"] == 10
    assert meter.windows == [
        {"env_steps_per_second": 80, "agent_steps_per_second": 240},
        {"env_steps_per_second": 50, "agent_steps_per_second": 150},
    ]
    assert stops == [False] * 5 + [True]


def test_a_target_is_reached_by_the_latest_2000_episodes_and_not_by_a_lucky_few():
    iterations = [(1, 1, 100, -5), (2, 2, 1900, -20), (3, 3, 1500, -10), (4, 4, 0, 0), (5, 5, 500, -14)]
    meter, stops = play({"target": -12, "seconds": 2}, iterations)
    assert stops == [False] * 4 + [True]
    assert meter.recent.mean == -11
