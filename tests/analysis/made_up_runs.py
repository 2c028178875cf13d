"""Run folders with known figures, written as training writes them."""

import json

import numpy as np

from huddle.experiment.config import merge, parse_overrides
from huddle.experiment.yaml_text import dump_yaml
from huddle.rl.config import load_config

JUNCTION = load_config("traffic_junction").model_dump(mode="json")
LOSSES = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction", "peak_memory_mb", "lr")


def write_run(path, final, settings=None, *, seed=0, rows=20, done=1.0, config=JUNCTION):
    """success_rate rises to `final` in training, and is exactly that in the evaluation of a finished run."""
    config = merge(config, parse_overrides({"seed": seed, **(settings or {})}))
    random, lines = np.random.default_rng([seed, round(1000 * final)]), []
    pace, seconds = random.uniform(5, 9), random.uniform(50, 60)
    for progress in np.arange(1, round(rows * done) + 1) / rows:
        rate = float(np.clip(final * (1 - np.exp(-pace * progress)) + random.normal(0, 0.01), 0, 1))
        row = {"env_steps": round(progress * config["steps"]), "seconds": progress * seconds, "episodes": 200}
        row |= {"success_rate": rate, "failure_rate": 1 - rate, "return_per_agent": 10 * rate - 12}
        lines.append(row | dict(zip(LOSSES, random.random(len(LOSSES)).tolist(), strict=True)))
    figures = {"success_rate": final, "failure_rate": 1 - final, "return_per_agent": 10 * final - 12}
    return write_folder(path, config, lines, figures if done == 1 else None)


def write_folder(path, config, rows, figures):
    path.mkdir(parents=True)
    (path / "config.yaml").write_text(dump_yaml(config | {"versions": {"huddle": "0.1.0"}}), encoding="utf-8")
    (path / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    if figures:
        metrics = {name: {"mean": x, "low": x - 0.001, "high": x + 0.001} for name, x in figures.items()}
        (path / "evaluation.json").write_text(json.dumps({"episodes": 100, "metrics": metrics}))
    return path
