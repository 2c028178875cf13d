"""The study of docs/tensor-models.md: the time that each schedule takes to one validation loss.

`tune` finds the best loss that fixed resolution reaches with a long budget. It then gives every schedule
as many random draws of its settings, on a seed of its own, and keeps the quickest. `compare` times the
winners, which are written below. Times are one core's, from the first weights on, with validation and CP.
"""

import argparse
import math
import random
import time
from statistics import median

import tensorly.decomposition  # noqa: F401  (no schedule should pay for the import)

from huddle.supervised.config import load_config
from huddle.supervised.loop import first_state
from huddle.supervised.multires.task import MultiresTask
from huddle.supervised.trainer import Trainer
from huddle.supervised.weights import using_torch

TUNING_SEED = 100
MOST_SECONDS = 20.0
# Above fixed resolution's best loss. For the shots, 1% would give up a sixth of what there is to learn.
MARGIN = {"shots": 0.001, "planted": 0.01, "large": 0.01}
SPACE = {
    "optim.lr": [0.01, 0.02, 0.04, 0.08, 0.16],
    "optim.batch": [2048, 4096, 8192],
    "samples": [200_000, 300_000, 450_000, 700_000, 1_000_000, 1_500_000, 2_400_000, 4_000_000],
    "validation.every": [25_000, 50_000, 100_000],
    "refine.full_lr": [0.01, 0.03, 0.1, 0.3],
    "refine.tolerance": [0.001, 0.01],
}
LADDERS = {
    "shots": [
        [[6, 6], [12, 12], [24, 24], [48, 48]],
        [[12, 12], [48, 48]],
        [[24, 24], [48, 48]],
        [[6, 6], [48, 48]],
    ],
    "planted": [
        [[4, 5, 3], [8, 10, 6], [16, 20, 6], [32, 40, 6]],
        [[8, 10, 6], [16, 20, 6], [32, 40, 6]],
        [[4, 5, 6], [16, 20, 6], [32, 40, 6]],
    ],
}
LADDERS["large"] = [[*ladder[:-2], [20, 25, 6], [40, 50, 12]] for ladder in LADDERS["planted"]]
KEYS = (*SPACE, "model.levels", "model.full_levels")
BEST_FIXED = {"planted": 0.35846, "shots": 0.65046, "large": 0.35251}
# The winners' values of KEYS.
WINNERS = {
    "planted": {
        "multires": (0.08, 8192, 1e6, 50_000, 0.03, 0.001, LADDERS["planted"][0], 1),
        "fixed": (0.04, 4096, 4e6, 50_000, 0.3, 0.001),
        "low_rank": (0.08, 2048, 7e5, 50_000, 0.3, 0.001),
    },
    "shots": {
        "multires": (0.08, 8192, 1.5e6, 50_000, 0.03, 0.001, LADDERS["shots"][0], 1),
        "fixed": (0.08, 8192, 1e6, 50_000, 0.03, 0.001),
        "low_rank": (0.08, 8192, 4.5e5, 25_000, 0.03, 0.001),
    },
    "large": {
        "multires": (0.08, 8192, 4e6, 50_000, 0.03, 0.001, LADDERS["large"][2], 1),
        "fixed": (0.08, 4096, 1.5e6, 25_000, 0.3, 0.001),
        "low_rank": (0.16, 4096, 1e6, 50_000, 0.1, 0.001),
    },
}
CRITERIA = ("gradient_norm", "gradient_variance", "gradient_entropy", "sign_entropy", "budget")


class Race:
    """Runs on data that are read once."""

    def __init__(self, name: str, data: str | None) -> None:
        self.preset = "multires_tensor" if data else "multires_planted"
        self.common = {
            "data": data,
            "resources.cpus": 1,
            "model.levels": LADDERS[name][0],
            "model.full_levels": 1,
        }
        self.reader = MultiresTask(load_config(self.preset, self.common))
        self.splits = self.reader.splits
        self.run({"samples": 50_000})  # torch's first steps are slow

    def run(self, changes: dict, target: float = 0.0, limit: float = math.inf) -> tuple[float, float]:
        """Seconds to the target (infinite if it is missed), and the best validation loss by the end."""
        task = MultiresTask(load_config(self.preset, self.common | changes), self.reader.kept)
        with using_torch(task):
            start, reached, best = time.process_time(), math.inf, math.inf
            trainer = Trainer(task, self.splits.train, self.splits.validation, first_state(task, None))
            while True:
                report = trainer.advance()
                seconds, best = (
                    time.process_time() - start,
                    min(best, (report.row or {}).get("validation/loss", best)),
                )
                reached = min(reached, seconds if best <= target else math.inf)
                if report.finished or min(seconds, reached) > limit or reached < limit < math.inf:
                    return reached, best


def tune(race: Race, name: str, trials: int) -> None:
    long = {
        "model.schedule": "fixed",
        "seed": TUNING_SEED,
        "samples": 6e6,
        "optim.batch": 8192,
        "refine.full_lr": 0.03,
    }
    best = min(race.run(long | {"optim.lr": lr})[1] for lr in (0.02, 0.06))
    print(f"{name}: fixed resolution's best loss is {best:.5f}")
    target = best * (1 + MARGIN[name] * 0.7)  # so that a winner does not miss by a hair on other seeds
    for schedule in ("multires", "fixed", "low_rank"):
        space, quickest = SPACE, 4.0
        if schedule == "multires":
            space = SPACE | {"model.levels": LADDERS[name], "model.full_levels": [1, 1, 2]}
        for trial in range(trials):
            draw = random.Random(trial)
            changes = {key: draw.choice(values) for key, values in space.items()}
            seconds, _ = race.run(
                changes | {"model.schedule": schedule, "seed": TUNING_SEED}, target, quickest
            )
            if seconds < quickest:
                quickest = seconds
                print(f"{name} {schedule} {seconds:.2f} s {changes}", flush=True)


def compare(race: Race, name: str, seeds: list[int]) -> None:
    target, winners = BEST_FIXED[name] * (1 + MARGIN[name]), WINNERS[name]
    arms = {arm: dict(zip(KEYS, winners[arm], strict=False)) | {"model.schedule": arm} for arm in winners}
    ours = arms["multires"]
    arms["fixed, with the settings of multires"] = ours | {"model.schedule": "fixed"}
    arms["multires, no full rank"] = ours | {"model.full_levels": 0}
    if name == "planted":
        arms |= {f"multires, {each}": ours | {"refine.criterion": each} for each in CRITERIA}
    print(f"{name}: seconds to a validation loss of {target:.5f}")
    for arm, changes in arms.items():
        times = [race.run(changes | {"seed": seed}, target, MOST_SECONDS)[0] for seed in seeds]
        each = ", ".join(f"{seconds:.2f}" for seconds in times)
        print(f"| {arm} | {median(times):.2f} ({each}) |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["tune", "compare"])
    parser.add_argument("--shots", help="the folder of NBA_2015_Shots.csv.zip and NBA_2016_Shots.csv.zip")
    parser.add_argument("--planted", nargs="*", choices=["planted", "large"], default=["planted", "large"])
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    given = parser.parse_args()
    for name in [*given.planted, *["shots"] * bool(given.shots)]:
        race = Race(name, given.shots if name == "shots" else None)
        if given.what == "tune":
            tune(race, name, given.trials)
        else:
            compare(race, name, given.seeds)


if __name__ == "__main__":
    main()
