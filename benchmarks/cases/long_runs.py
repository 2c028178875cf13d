"""Cases that take many minutes, and run only when named."""

from collections.abc import Iterator

from figures import Figure, Spread
from harness import Harness

from .races import launches

PLAIN = {"speed.precision": "float32", "speed.compile": False}


def memory(harness: Harness) -> Iterator[Figure]:
    """Opt-in: memory over a run of 20 minutes"""
    result = harness.huddle("junction_mlp.yaml", memory=True, windows=20, seconds=60)
    peaks = [window["peak_bytes"] / 2**20 for window in result["windows"]]
    early, late = Spread.of(peaks[:5]), Spread.of(peaks[-5:])
    yield Figure("peak of each minute, 1 to 5", early, "MiB")
    yield Figure("peak of each minute, 16 to 20", late, "MiB")
    yield Figure("late / early", late / early, "x", at_most=1.05)


def fast_path(harness: Harness) -> Iterator[Figure]:
    """Opt-in: what the default path learns, against uncompiled float32, on the same seeds and budget"""
    for source, metric in (
        ("traffic_junction", "success_rate"),
        ("spread_to_target.yaml", "return_per_agent"),
    ):
        for path, overrides in (("fast", {}), ("plain", PLAIN)):
            results = [
                harness.huddle(source, {"seed": seed + 1, **overrides}) for seed in range(harness.repeats)
            ]
            scores = Spread.of([result["metrics"][metric]["mean"] for result in results])
            yield Figure(f"{source}, {path} path, {metric}", scores)
            yield Figure(f"{source}, {path} path, time", launches(results, "exit_seconds"), "s")
