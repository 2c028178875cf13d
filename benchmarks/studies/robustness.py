"""The studies of docs/robustness.md. Each run trains in this process on one core.

`stability` trains one base model for each seed, and fine-tunes it with each method for as many updates.
Stop at any time: the same command carries on.
"""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

from huddle import supervised
from huddle.supervised.config import load_config

METHODS = ("plain", "noise", "stability")
# Each of the distortions of grey images, twice as strong.
HARSHER = ["evaluation.noise=0.6", "evaluation.jpeg=5", "evaluation.thumbnail=0.25", "evaluation.crop=4"]


def train(preset: str, settings: list[str], out: Path) -> supervised.Run:
    start = time.process_time()
    # One validation, at the end: the rate falls to zero, so the last weights are the ones to compare.
    fixed = ["resources.cpus=1", "validation.every=1e12"]
    run = supervised.train(preset, [*fixed, *settings], out=out, carry_on=True)
    print(f"{out}: {time.process_time() - start:.0f} s of CPU", flush=True)
    return run


def compare_methods(preset: str, settings: list[str], out: Path) -> dict[str, supervised.Run]:
    config = load_config(preset, settings)
    first = round(config.samples * config.stability.after)
    settings = [*settings, "stability.after=0"]
    plain = ["stability.method=plain", f"samples={first}", "evaluation.samples=0", "validation.samples=250"]
    base = train(preset, [*settings, *plain], out / "base")
    settings += [f"init_from={base}", f"samples={config.samples - first}"]
    return {name: train(preset, [*settings, f"stability.method={name}"], out / name) for name in METHODS}


def show(arms: dict[str, list[Any]]) -> None:
    """From each arm's evaluations: each metric's mean over the seeds, and its range."""
    print("| |", " | ".join(arms), "|")
    for metric in sorted({name for tests in arms.values() for test in tests for name in test["metrics"]}):
        scale, cells = 1 if metric.startswith(("successes", "distance")) else 100, []
        for tests in arms.values():
            found = (test["metrics"].get(metric) for test in tests)
            values = [scale * each["mean"] for each in found if each] or [float("nan")]
            cells.append(f"{statistics.mean(values):.2f} ({min(values):.2f} to {max(values):.2f})")
        print(f"| {metric} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=["stability", "stability_embedding", "fingerprint"])
    parser.add_argument("settings", nargs="+", metavar="KEY=VALUE", help="data=PATH, and any others")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--harsher", action="store_true", help=f"test again with {' '.join(HARSHER)}")
    options = parser.parse_args()
    if options.harsher and options.preset == "fingerprint":
        parser.error("--harsher is for the stability presets")
    arms: dict[str, list[supervised.Run]] = {}
    for seed in options.seeds:
        arguments = (options.preset, [*options.settings, f"seed={seed}"], options.out / f"seed-{seed}")
        runs = (
            {"fingerprint": train(*arguments)}
            if options.preset == "fingerprint"
            else compare_methods(*arguments)
        )
        for name, run in runs.items():
            arms.setdefault(name, []).append(run)
    show({name: [run.evaluation for run in runs] for name, runs in arms.items()})
    if options.harsher:
        print("\nWith", *HARSHER)
        show({name: [supervised.evaluate(run, HARSHER) for run in runs] for name, runs in arms.items()})


if __name__ == "__main__":
    main()
