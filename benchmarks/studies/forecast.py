"""The study of docs/tensor-models.md: tensor-train cells against plain ones with as many weights.

`tune` gives both the same random draws of the training settings, on a seed of its own, and ranks them by
validation error. `compare` trains the winners, which are written below. Everything runs on one core.
"""

import argparse
import random
import time
from pathlib import Path
from statistics import mean

from huddle import supervised

PRESETS = {
    "lorenz": "forecast_lorenz",
    "genz": "forecast_genz",
    "traffic": "forecast_traffic",
    "ett": "forecast",
}
CELLS = ("tt_lstm", "lstm", "tt_rnn", "rnn")
TUNING_SEED = 100
TUNING_SAMPLES = {"lorenz": 64_000, "genz": 64_000, "traffic": 50_000, "ett": 50_000}
MEASURED = {
    "optim.lr": [2e-3, 5e-3, 1e-2],
    "optim.weight_decay": [0, 0.1, 0.5],
    "optim.name": ["adam", "soap"],
}
TRAINING = {
    "lorenz": {
        "optim.lr": [0.007, 0.014, 0.028],
        "optim.max_grad_norm": [1e-4, 1e-3],
        "optim.momentum": [0.9, 0.95],
        "model.skip": ["identity", "learned"],
    },
    "genz": {
        "optim.lr": [0.01, 0.02, 0.04],
        "optim.max_grad_norm": [2e-4, 2e-3],
        "optim.momentum": [0.9, 0.95],
        "model.skip": ["identity", "none"],
        "ramp": [0.3, 0.8],
    },
    "traffic": MEASURED | {"model.patch": [2, 3, 6]},
    "ett": MEASURED | {"model.patch": [8, 12, 24]},
}
TRAIN_SHAPE = {
    "model.lags": [1, 1, 2, 4],
    "model.order": [2, 3],
    "model.rank": [2, 3, 4],
    "model.input_in_state": [True, True, False],
}
# The presets hold the tensor-train LSTM's winners. These are the other cells' changes to them.
ARMS = {
    "lorenz": {
        "tt_lstm": [],
        "lstm": ["optim.lr=0.028", "optim.max_grad_norm=1e-3"],
        "tt_rnn": ["optim.lr=0.007"],
        "rnn": ["optim.lr=0.014", "optim.max_grad_norm=1e-3", "optim.momentum=0.9"],
    },
    "genz": {"tt_lstm": [], "lstm": []},
    "traffic": {"tt_lstm": [], "lstm": ["optim.name=soap", "model.patch=2"]},
    "ett": {"tt_lstm": [], "lstm": []},
}
# The authors' default shape and the linear multi-lag cell, trained as the preset is, with no tuning.
PAPER = ["model.lags=2", "model.order=2", "model.rank=2", "model.input_in_state=false"]
ARMS["ett"] |= {"paper": PAPER, "multi_lag": [*PAPER, "model.order=1"]}


def train(given: argparse.Namespace, name: str, folder: str, changes: list[str]) -> supervised.Run:
    data = [f"data={vars(given)[name]}"] if name in ("traffic", "ett") else []
    overrides = ["resources.cpus=1", *data, *changes]
    return supervised.train(PRESETS[name], overrides, out=given.out / name / folder, carry_on=True)


def tune(given: argparse.Namespace, name: str) -> None:
    for cell in given.cells or [arm for arm in ARMS[name] if arm in CELLS]:
        results, space = [], TRAINING[name] | (TRAIN_SHAPE if cell.startswith("tt_") else {})
        for trial in range(given.trials):
            draw = random.Random(trial)
            changes = [f"{key}={draw.choice(values)}" for key, values in space.items()]
            fixed = [f"model.name={cell}", f"seed={TUNING_SEED}", f"samples={TUNING_SAMPLES[name]}"]
            folder = "-".join(["tune", cell, str(trial), *given.set])
            run = train(given, name, folder, [*fixed, *changes, *given.set, "evaluation.samples=0"])
            results.append((run.validation["mse"] ** 0.5, " ".join(changes)))
        for error, changes in sorted(results):
            print(f"{name} {cell} {error:.4f} {changes}", flush=True)


def compare(given: argparse.Namespace, name: str) -> None:
    for arm in [arm for arm in ARMS[name] if not given.cells or arm in given.cells]:
        start, changes = (
            time.process_time(),
            [f"model.name={arm if arm in CELLS else CELLS[0]}", *ARMS[name][arm], *given.set],
        )
        runs = [
            train(given, name, "-".join([arm, str(seed), *given.set]), [*changes, f"seed={seed}"])
            for seed in given.seeds
        ]
        seconds = (time.process_time() - start) / len(runs)
        figures = {
            key: [run.evaluation["metrics"][key]["mean"] for run in runs]
            for key in runs[0].evaluation["metrics"]
        }
        weights = sum(each.numel() for each in supervised.load_run(runs[0])[1].parameters())
        print(
            f"{name} {arm}: {weights:,} weights, {seconds:.0f} s a run, rmse",
            *(f"{x:.4g}" for x in figures["rmse"]),
        )
        print("   ", ", ".join(f"{key} {mean(values):.4g}" for key, values in figures.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["tune", "compare"])
    parser.add_argument("--built-in", nargs="*", choices=["lorenz", "genz"], default=["lorenz", "genz"])
    parser.add_argument("--traffic", help="los_speed.csv")
    parser.add_argument("--ett", help="ETTh1.csv")
    parser.add_argument("--cells", nargs="+", choices=[*CELLS, "paper", "multi_lag"])
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE", help="changes to every run")
    parser.add_argument("--trials", type=int, default=14)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/forecast-study"))
    given = parser.parse_args()
    for name in [*given.built_in, *(name for name in ("traffic", "ett") if vars(given)[name])]:
        (tune if given.what == "tune" else compare)(given, name)


if __name__ == "__main__":
    main()
