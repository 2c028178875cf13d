"""`train(carry_on=True)`, which a job that is submitted again relies on."""

import shutil
from pathlib import Path

import pytest
import yaml

from huddle.experiment.errors import InputError
from huddle.experiment.run_folder import RunFolder
from huddle.rl import train

CONFIG = [
    "env.name=game.py",
    "algo.games=2",
    "algo.rollout=8",
    "resources.runners=0",
    "evaluation.episodes=0",
]


@pytest.mark.parametrize("teams", [[], ["teams.guide.agents=guide", "teams.walker.agents=walker"]])
def test_only_the_same_run_is_carried_on(tmp_path, monkeypatch, teams):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(__file__).parents[2] / "examples/own_game.py", "game.py")

    def again(*overrides):
        return train(None, [*CONFIG, *teams, *overrides], out="run", carry_on=True)

    again("steps=32")
    first = RunFolder("run").metrics.read()
    stored = yaml.safe_load(Path("run/config.yaml").read_text())
    del stored["algo"]["clip"]  # as if the run were older than this key
    Path("run/config.yaml").write_text(yaml.safe_dump(stored))
    assert again("steps=48").env_steps == 48
    assert RunFolder("run").metrics.read()[:-1] == first

    with pytest.raises(InputError, match=r"algo\.clip is 0\.2 there and 0\.3 here"):
        again("steps=64", "algo.clip=0.3")
    Path("game.py").write_text(Path("game.py").read_text() + "# edited\n")
    with pytest.raises(InputError, match=r"game\.py has been edited"):
        again("steps=64")
    assert len(RunFolder("run").metrics.read()) == 3
