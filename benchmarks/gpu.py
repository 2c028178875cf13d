"""Training speed with a GPU learner and CPU runners: `python benchmarks/gpu.py`. See benchmarks/README.md."""

import argparse
import logging
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from huddle import rl
from huddle.experiment.config import ResourcesConfig
from huddle.experiment.local_ray import ray_session

CONFIGS = Path(__file__).with_name("configs")
GAMES_PER_RUNNER = 1024
WARM_UP_ITERATIONS = 4
WINDOWS = 3


def rates(config: str, overrides: dict[str, Any], seconds: float) -> list[float]:
    """Env steps/s in each of a few windows of whole iterations."""
    edges: list[tuple[float, int]] = []
    iterations = 0

    def on_progress(progress: Any) -> bool:
        nonlocal iterations
        iterations += 1
        now = time.monotonic()
        if iterations == WARM_UP_ITERATIONS or (edges and now - edges[-1][0] >= seconds):
            edges.append((now, progress.row["env_steps"]))
        return len(edges) > WINDOWS

    with tempfile.TemporaryDirectory() as folder:
        settings = {"resources.gpus_per_learner": 1} | overrides
        rl.train(CONFIGS / config, settings, out=f"{folder}/run", on_progress=on_progress)
    spans, steps = np.diff(edges, axis=0).T
    return sorted(steps / spans)


def scaling(config: str, counts: list[int], seconds: float) -> None:
    """Each runner has the same number of games, so the batch and the minibatches grow with the runners."""
    alone = None
    for runners in counts:
        overrides = {"resources.runners": runners, "algo.games": GAMES_PER_RUNNER * runners}
        low, middle, high = rates(config, overrides, seconds)
        alone = alone or middle / runners
        print(
            f"{config:20} {runners:3} runners {middle:12,.0f} env steps/s ({low:,.0f} to {high:,.0f}), "
            f"efficiency {middle / runners / alone:.0%}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runners", type=int, nargs="+", default=[1, 4, 14])
    parser.add_argument("--seconds", type=float, default=1.5, help="length of one of the 3 windows")
    options = parser.parse_args()
    logging.basicConfig()
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    with ray_session(ResourcesConfig()):
        scaling("junction_mlp.yaml", options.runners, options.seconds)
        scaling("junction_lstm.yaml", [options.runners[0], options.runners[-1]], options.seconds)


if __name__ == "__main__":
    main()
