"""The share of a sweep's time that is spent training: `python benchmarks/sweep_overhead.py`.

Eight short trials run two at a time. Training time is what the trials' own metrics count: their iterations.
It is set against both cores' time from the command's launch to its exit, so imports, Ray's start, building
each trial, its last checkpoint, its final evaluation and any idle core all count as overhead.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CORES = 2
SWEEP = {
    "method": "grid",
    "command": ["huddle", "train", "traffic_junction", "algo.games=128", "${args}"],
    "metric": {"name": "success_rate", "goal": "maximize"},
    "parameters": {"algo.lr": {"values": [1e-3, 2e-3]}, "seed": {"values": [1, 2, 3, 4]}},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", default="3.8e5", help="env steps of each trial")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        file, out = Path(scratch) / "sweep.json", Path(scratch) / "out"
        file.write_text(json.dumps(SWEEP))
        command = [sys.executable, "-m", "huddle.cli", "sweep", file, f"steps={arguments.steps}"]
        started = time.monotonic()
        subprocess.run([*command, *arguments.overrides, "--out", out, f"--parallel={CORES}"], check=True)
        wall = time.monotonic() - started
        logs = sorted(out.glob("trials/*/metrics.jsonl"))
        trials = [json.loads(log.read_text().splitlines()[-1])["seconds"] for log in logs]
    print(f"{len(trials)} trials of {min(trials):.1f} to {max(trials):.1f} s; launch to exit {wall:.1f} s")
    print(f"Training: {sum(trials) / (CORES * wall):.1%} of {CORES} cores' time")


if __name__ == "__main__":
    main()
