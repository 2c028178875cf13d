"""The figures of docs/particle-tracking.md. Each run trains in this process, on one core.

Stop at any time: the same command carries on.
"""

import argparse
import time
from pathlib import Path

from huddle import supervised

RATES = ("accuracy", "precision", "recall")
# Each phi sector of the few TrackML events is the test set of one run.
FOLDS = [[f"dataset.test_sector={sector}", f"seed={sector + 1}"] for sector in range(4)]
RAW = ["dataset.raw=true", "dataset.phi_sectors=16", "optim.batch=1", "model.true_weight=2", "seed=1"]
STUDIES = {
    "lines": [[f"seed={seed}"] for seed in (1, 2, 3)],
    "lines_no_messages": [["model.iterations=0", "seed=1"]],
    "helices": [["dataset.built_in=helices", "seed=1"]],
    "trackml": FOLDS,
    "trackml_heptrkx": [["model.name=heptrkx", *fold] for fold in FOLDS],
    "trackml_raw": [RAW],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=STUDIES)
    parser.add_argument("--data", help="a folder of TrackML events")
    parser.add_argument("--out", type=Path, default=Path("runs/tracking-study"))
    given = parser.parse_args()
    if not given.data and any(study.startswith("trackml") for study in given.studies):
        parser.error("the trackml studies need --data")
    for study in given.studies:
        data = [f"data={given.data}"] if study.startswith("trackml") else []
        for number, changes in enumerate(STUDIES[study]):
            start, out = time.process_time(), given.out / f"{study}-{number}"
            run = supervised.train("tracking", ["resources.cpus=1", *data, *changes], out=out, carry_on=True)
            assert run.evaluation
            means = {name: figure["mean"] for name, figure in run.evaluation["metrics"].items()}
            print(f"{study} {' '.join(changes)}: {time.process_time() - start:.0f} CPU seconds")
            for method in ("", "nearest/", "straightest/"):
                print(
                    "  ", *(f"{method}{rate} {means.get(method + rate, float('nan')):.4f}" for rate in RATES)
                )
            print(
                "  ",
                *(f"{name} {means[name]:.4f}" for name in ("all_false/accuracy", "true_kept")),
                flush=True,
            )


if __name__ == "__main__":
    main()
