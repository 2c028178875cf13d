"""The arithmetic and the settings behind the results of the structured policies."""

from pathlib import Path
from runpy import run_path

import yaml

from huddle.rl.config import load_config

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "studies" / "structure.py"
study = run_path(str(SCRIPT))
STUDIES = yaml.safe_load(SCRIPT.with_suffix(".yaml").read_text())


def test_a_race_is_not_won_by_the_first_episodes_to_end():
    early = [{"episodes": 0}, {"episodes": 200, "success_rate": 1.0}]
    assert study["recent_success"](early) == 0
    later = [*early, {"episodes": 100, "success_rate": 0.2}, {"episodes": 50, "success_rate": 0.8}]
    assert study["recent_success"](later) == 0.4


def test_a_ratio_is_of_geometric_means():
    slow, quick = ([{"steps": steps} for steps in side] for side in ([2, 8, 32], [1, 4, 16]))
    assert study["ratio"](slow, quick, "steps") == "2.00 (0.09 to 46.33)"


def test_an_arm_differs_from_its_baseline_only_in_the_method():
    method = {"model": {"name", "latent_steps", "fine_tune"}}
    compared = 0
    for arms in map(study["read_arms"], STUDIES.values()):
        settings = {
            name: load_config(arm.preset, arm.overrides).model_dump(exclude=method)
            for name, arm in arms.items()
        }
        for name, arm in arms.items():
            if arm.baseline:
                assert settings[name] == settings[arm.baseline] and arm.seeds == arms[arm.baseline].seeds
                compared += 1
    assert compared
