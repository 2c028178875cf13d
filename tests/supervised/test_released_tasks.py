"""Supervised runs that released versions wrote still open. Add one for each new task; never rewrite one."""

import json
import shutil
from pathlib import Path

import pytest

from huddle.experiment.run_folder import RunFolder
from huddle.supervised import evaluate, resume

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("stored", sorted(RELEASED.glob("format-*")), ids=lambda path: path.name)
def test_a_released_run_scores_the_same_and_resumes(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(RELEASED)  # the runs name their data by a relative path
    run = shutil.copytree(stored, tmp_path / "run")
    before, now = json.loads((run / "evaluation.json").read_text()), evaluate(run)
    assert now["samples"] == before["samples"]
    for name, figure in before["metrics"].items():
        assert now["metrics"][name]["mean"] == pytest.approx(figure["mean"], rel=0.01, abs=1e-4), name
    rows, config = (run / "metrics.jsonl").read_text().splitlines(), RunFolder.open(run).read_config()
    longer = json.loads(rows[-1])["samples"] + config["optim"]["batch"]
    assert resume(run, {"samples": longer}).samples == longer
    assert (run / "metrics.jsonl").read_text().splitlines()[: len(rows)] == rows
