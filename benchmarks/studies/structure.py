"""The studies of docs/results-structure.md and docs/results-recursion.md.

Each run trains in this process on one core. Stop at any time: the same command carries on.
"""

import argparse
import json
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from scipy.stats import ttest_ind

from huddle.experiment.run_folder import RunFolder
from huddle.experiment.statistics import mean_interval
from huddle.rl import train

ONE_CORE = ["resources.cpus=1", "resources.runners=0", "speed.compile=false"]
WINDOW = 128  # training episodes over which success is averaged
# The weights stay as they began, while the observations' scale is measured over one whole episode.
UNTRAINED = ["algo.lr=1e-30", "algo.lr_final=0", "steps=45000", "evaluation.episodes=200"]

Figures = dict[str, float]


class Arm(NamedTuple):
    preset: str
    overrides: list[str]
    seeds: list[int]
    baseline: str | None  # the arm that it is compared with


def read_arms(study: dict[str, Any]) -> dict[str, Arm]:
    return {
        name: Arm(
            study["preset"],
            [*ONE_CORE, *study.get("set", "").split(), *arm.get("set", "").split()],
            arm.get("seeds", study["seeds"]),
            arm.get("baseline"),
        )
        for name, arm in study["arms"].items()
    }


def final_scores(preset: str, overrides: list[str], out: Path) -> Figures:
    """The evaluation's means, and the env steps a processor second of the median iteration."""
    ticks = []

    def tick(progress: Any) -> None:
        ticks.append((progress.row["env_steps"], time.process_time()))

    run = train(preset, overrides, out=out, carry_on=True, on_progress=tick)
    assert run.evaluation
    steps, seconds = np.diff(np.reshape(ticks, (-1, 2)), axis=0).T
    means = {name: figure["mean"] for name, figure in run.evaluation["metrics"].items()}
    return means | {"speed": float(np.median(steps / seconds)) if len(steps) else np.nan}


def race(preset: str, overrides: list[str], out: Path) -> Figures:
    """The env steps until half of the last `WINDOW` training episodes succeed, and the untrained score.

    A run that never arrives counts as its whole budget, which flatters it.
    """
    rows = RunFolder(out).metrics.read() if RunFolder.exists(out) else []

    def has_arrived(progress: Any) -> bool:
        rows.append(progress.row)
        return recent_success(rows) >= 0.5

    if recent_success(rows) < 0.5:
        train(preset, overrides, out=out, carry_on=True, on_progress=has_arrived)
    success = final_scores(preset, [*overrides, *UNTRAINED], Path(f"{out}-untrained"))["success_rate"]
    return {"env_steps": rows[-1]["env_steps"], "arrived": recent_success(rows) >= 0.5, "untrained": success}


def recent_success(rows: list[dict[str, Any]]) -> float:
    """0 until some episode has failed: at first, only those that succeed have had the time to end."""
    episodes = successes = 0.0
    if any(row.get("success_rate", 1) < 1 for row in rows):
        for row in reversed(rows):
            episodes += row["episodes"]
            successes += row["episodes"] * row.get("success_rate", 0)
            if episodes >= WINDOW:
                return successes / episodes
    return 0.0


def measured(measure: Callable[[str, list[str], Path], Figures], arm: Arm, seed: int, out: Path) -> Figures:
    """One run's figures, with the processor time of all its sittings."""
    record = out.with_suffix(".json")
    figures = json.loads(record.read_text()) if record.exists() else {"cpu_seconds": 0.0}
    if len(figures) == 1:
        began = time.process_time()
        try:
            figures |= measure(arm.preset, [*arm.overrides, f"seed={seed}"], out)
        finally:
            figures["cpu_seconds"] += time.process_time() - began
            record.write_text(json.dumps(figures))
    return figures


def report(name: str, runs: list[Figures], baseline: list[Figures] | None) -> None:
    print(f"\n{name}")
    for figure in runs[0]:
        values = np.array([run[figure] for run in runs], float)
        interval = (
            "{mean:.4g} ({low:.4g} to {high:.4g})".format(**mean_interval(values)) if len(runs) > 1 else ""
        )
        print(f"  {figure:26} {interval:38} seeds: {' '.join(f'{value:.4g}' for value in values)}")
    if baseline and "env_steps" in runs[0]:
        print(f"  {'speed-up':26} {ratio(baseline, runs, 'env_steps')}")
    elif baseline:
        print(f"  {'share of baseline speed':26} {ratio(runs, baseline, 'speed')}")


def ratio(above: list[Figures], below: list[Figures], figure: str) -> str:
    """Of the geometric means, with Welch's 95% interval on the logarithms."""
    top, bottom = (np.log([run[figure] for run in side]) for side in (above, below))
    middle = f"{np.exp(top.mean() - bottom.mean()):.2f}"
    if min(len(top), len(bottom)) == 1:
        return middle
    low, high = np.exp(ttest_ind(top, bottom, equal_var=False).confidence_interval())
    return f"{middle} ({low:.2f} to {high:.2f})"


def main() -> None:
    studies = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("arms", nargs="*", help="by default, all")
    parser.add_argument("--out", type=Path, default=Path("runs/structure"))
    options = parser.parse_args()
    study, folder = studies[options.study], options.out / options.study
    arms = read_arms(study)
    if unknown := set(options.arms) - set(arms):
        parser.error(f"no arm {unknown.pop()!r}; choose from {', '.join(arms)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a stopped run's time is recorded
    folder.mkdir(parents=True, exist_ok=True)
    measure = race if study.get("race") else final_scores
    results: dict[str, list[Figures]] = {name: [] for name in options.arms or arms}
    # Arms take turns, so that a change in the machine's load reaches them all.
    turns = sorted((seed, name) for name in results for seed in arms[name].seeds)
    for seed, name in turns:
        results[name].append(measured(measure, arms[name], seed, folder / f"{name}-{seed}"))
    for name, runs in results.items():
        report(name, runs, results.get(arms[name].baseline or ""))


if __name__ == "__main__":
    main()
