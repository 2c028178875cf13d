"""Run folders that released versions wrote still open. Add one for each new format; never rewrite one."""

import json
import shutil
from pathlib import Path

import pytest

from huddle.rl import evaluate, resume


@pytest.mark.parametrize(
    "stored", sorted(Path(__file__).with_name("released").iterdir()), ids=lambda p: p.name
)
def test_a_released_run_scores_the_same_and_resumes(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    before = json.loads((run / "evaluation.json").read_text())
    now = evaluate(run, episodes=before["episodes"])
    assert now["metrics"]["team_return"] == pytest.approx(before["metrics"]["team_return"], rel=0.01)
    rows = (run / "metrics.jsonl").read_text().splitlines()
    assert resume(run, {"steps": 80}).env_steps == 80
    assert (run / "metrics.jsonl").read_text().splitlines()[: len(rows)] == rows
