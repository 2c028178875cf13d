"""The waits that a user meets every day."""

import subprocess
import sys
import time
from collections.abc import Iterator

from figures import Figure, Spread
from harness import ENVIRONMENT, Harness


def preset(harness: Harness) -> Iterator[Figure]:
    """The traffic_junction preset, from launch to the end of its evaluation"""
    caches = harness.empty_caches()
    for seed in range(1, harness.repeats + 1):
        result = harness.huddle("traffic_junction", {"seed": seed}, variables=caches)
        failures, cars = (
            Spread(*(result["metrics"][name][key] for key in ("mean", "low", "high")))
            for name in ("failure_rate", "cars_completed")
        )
        when = "empty caches" if seed == 1 else "warm caches"
        yield Figure(
            f"seed {seed}, launch to exit, {when}", Spread.of([result["exit_seconds"]]), "s", at_most=120
        )
        yield Figure(f"seed {seed}, failures (range: 95% interval)", failures * 100, "%", at_most=0.8)
        yield Figure(f"seed {seed}, cars completed (range: 95% interval)", cars, at_least=16)


def seconds_until(harness: Harness, text: str, *arguments: str) -> float:
    """From the launch of a `huddle` command to the first line that holds `text`."""
    command, lines = [sys.executable, "-m", "huddle.cli", *arguments], []
    launched = time.perf_counter()
    with subprocess.Popen(
        command,
        cwd=harness.new_folder(),
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        for line in process.stdout or ():
            if text in line:
                seconds = time.perf_counter() - launched
                process.terminate()
                process.communicate()
                return seconds
            lines.append(line)
    raise subprocess.SubprocessError(
        f"huddle {' '.join(arguments)} never printed {text!r}:\n{''.join(lines)}"
    )


def start_up(harness: Harness) -> Iterator[Figure]:
    """The first progress line, --help and a config error, with warm caches"""
    for name, limit, *command in (
        ("first progress line", 10, "env steps", "train", "traffic_junction"),
        ("--help", 1, "Usage", "--help"),
        ("config error", 1, "Error", "train", "traffic_junction", "model.widht=8"),
    ):
        _, *warm = (seconds_until(harness, *command) for _ in range(1 + harness.repeats))
        yield Figure(name, Spread.of(warm), "s", at_most=limit)


def interfaces(harness: Harness) -> Iterator[Figure]:
    """PettingZoo views, policy.act, evaluation, saving and loading, small and large"""
    for name, unit, values in harness.launch("interfaces", windows=harness.repeats)["timings"]:
        yield Figure(name, Spread.of(values), unit)
