"""Games and calls as a newcomer writes them: each works, or is refused with its cause."""

import logging
import shutil
from pathlib import Path

import numpy as np
import pytest

from huddle.experiment.errors import InputError, RunError
from huddle.experiment.local_ray import ray_session
from huddle.experiment.run_folder import RunFolder
from huddle.pettingzoo_envs import loading_files
from huddle.pettingzoo_envs.check import check_game
from huddle.pettingzoo_envs.loading import make_parallel_env, make_team_env, pack_game
from huddle.rl import evaluate, load_policy, resume, train

GAME = """
import os
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

HERE = os.path.dirname(__file__)
{top}

class Game(ParallelEnv):
    size_free = True

    def __init__(self, n=3, scale=1.0, file=None):
        self.possible_agents, self.scale, self.file = list(range(n)), scale, file

    def observation_space(self, agent):
        return Discrete(2)

    def action_space(self, agent):
        return Discrete(3 if agent else 2)

    def reset(self{seed}):
        self.agents = self.possible_agents[:]
        self.prize = {prize}
        return dict.fromkeys(self.agents, 0), {{}}

    def step(self, actions):
        self.agents = []
        rewards = {{{key}: {reward} for agent in actions}}
        return dict.fromkeys(actions, 0), rewards, dict.fromkeys(actions, True), {{}}, {{}}

def hidden(**arguments):
    return Game(**arguments)
"""
PARTS = {"top": "", "seed": ", seed=None, options=None", "prize": "1", "key": "agent", "reward": "self.prize"}
TINY = {"steps": 32, "algo": {"games": 2, "rollout": 8}, "resources.runners": 0, "evaluation.episodes": 0}
NAME = "game.py:Game"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(logging.getLogger("huddle"), "propagate", True)


def write(files=(), **parts):
    for name, text in {"game.py": GAME.format(**PARTS | parts), **dict(files)}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def trained(overrides=(), out="../run"):
    return train({"env.name": NAME} | TINY, dict(overrides), out=out)


@pytest.mark.parametrize(
    "parts",
    [
        {"top": "PRIZE = int(open('level' + '.txt').read())", "prize": "PRIZE"},
        {"prize": "int(open(f'{HERE}/{\"lev\"}el.txt').read())"},
        {"prize": "int(open(self.file).read())"},
        {"reward": "int(open('level.txt').read())"},
    ],
)
def test_a_run_reads_its_own_copy_of_the_data_from_any_folder(parts, tmp_path, monkeypatch):
    write({"level.txt": "7", "unread.txt": ""}, **parts)
    run = trained({"env.file": Path("level.txt")} if "self.file" in str(parts) else {})
    assert {file.name for file in Path(run.path, "game").iterdir()} == {"game.py", "level.txt"}
    monkeypatch.chdir(tmp_path)
    shutil.rmtree("project")
    Path("level.txt").write_text("100")
    again = train(Path(run.path, "config.yaml"), out="again")
    for each in (resume(run, {"steps": 48}), again):
        assert evaluate(each, episodes=2)["metrics"]["return_per_agent"]["mean"] == 7
    assert Path.cwd() == tmp_path


def test_what_another_episode_might_read_is_copied_but_no_secret_or_output():
    files = ["maps/a/one", "maps/b/two", "maps/id_rsa", "level1", "level22", ".env", "my.key", "log", "other"]
    top = "os.listdir('ma' + 'ps'), open(f'level{1}'), open('.env'), open('my.key'), open('log', 'a')"
    write(dict.fromkeys(files, ""), top=top)
    for _ in range(2):  # a game that is imported already reads nothing more by itself
        assert pack_game(NAME)[1].keys() == {"game.py", "maps/a/one", "maps/b/two", "level1", "level22"}


def test_data_that_cannot_be_copied_stops_the_run(monkeypatch):
    write({"../level": "1", ".level": "1", "large": "1" * 9000}, prize="len(open(self.file).read())")
    monkeypatch.setattr(loading_files, "MAX_GAME_BYTES", 5000)
    for file, message in {
        "../level": "lies outside",
        ".level": "not in the run's copy",
        "large": "limits",
    }.items():
        with pytest.raises(InputError, match=message):
            trained({"env.file": file})
    assert pack_game(NAME, arguments={"file": str(Path("large").resolve())})[1].keys() == {"game.py"}


@pytest.mark.parametrize("name", [NAME, "game.py:hidden"])
def test_a_whole_float_becomes_an_integer_where_the_game_needs_one(name):
    write()
    assert len(make_parallel_env(name, {"n": 4e0}).possible_agents) == 4
    assert type(make_parallel_env(name, {"scale": 2e3}).scale) is float


def test_slips_in_a_game_are_named():
    write(seed="")
    with pytest.raises(InputError, match="Define it as reset"):
        make_team_env(NAME, {}, 1)
    with pytest.raises(InputError, match=r"as in game\.py:Game\.$"):
        make_team_env("game.py", {}, 1)
    write(reward="None")
    assert "reward is None" in check_game(lambda: make_team_env(NAME, {}, 1)).findings["fault"].problem
    write(key="str(agent)")
    assert check_game(lambda: make_team_env(NAME, {}, 1)).findings == {}


def test_a_class_trains_with_numpy_values_and_plays_at_another_size():
    write()
    large = make_parallel_env(NAME, {"n": 5})
    run = train(type(large), TINY | {"env.n": np.int64(3), "algo.lr": np.float32(0.5)}, out="run")
    assert (run.config.env.arguments, run.config.algo.lr) == ({"n": 3}, 0.5)
    assert list(load_policy(run, agents=large).act(*large.reset())) == [0, 1, 2, 3, 4]
    for message, call in {
        "made already": lambda: train(large),
        "cannot hold": lambda: trained({"env.file": object()}),
        "observations, infos = ": lambda: load_policy(run).act(large.reset()),
        r"RUN, agents=env": lambda: load_policy(run).act(*large.reset()),
        "pass the game itself": lambda: load_policy(run, agents=large.possible_agents),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


def test_teams_say_where_their_weights_come_from(caplog):
    write()
    teams = {"teams.a.agents": "0", "teams.b.agents": "1,2", "teams.b.frozen": True}
    first = trained(teams, "first")
    assert "teams.b is frozen and has no init_from" in caplog.text
    second = trained(teams | {"teams.b.init_from": "first", "init_from": Path("first")})
    stored = RunFolder.open(second.path).read_config()
    assert stored["init_from"] == stored["teams"]["b"]["init_from"] == first.path
    with pytest.raises(InputError, match=r"teams\.b\.init_from: There is no run"):
        trained(teams | {"teams.b.init_from": "absent"}, "third")
    with pytest.raises(InputError, match=r"first \(for teams\.a\) does not fit"):
        trained(teams | {"init_from": "first", "model.width": 5}, "third")


def test_resuming_says_what_has_changed_or_that_nothing_is_left(caplog):
    caplog.set_level(logging.INFO, "huddle")
    run = trained({"env.name": "mpe2.simple_spread_v4:parallel_env"})
    resume(run)
    assert "nothing to do" in caplog.text
    assert "may differ" not in caplog.text
    with RunFolder.open(run.path, write=True) as folder:
        folder.write_config(folder.read_config() | {"versions": {"game": "mpe2 0.0"}})
    resume(run, {"steps": 48})
    evaluate(run, episodes=1)
    assert caplog.text.count("started with mpe2 0.0") == 2
    with RunFolder.open(run.path, write=True) as folder:
        saved = folder.checkpoints.load()
        weights = {f"old.{name}": array for name, array in saved.groups["weights/team"].items()}
        folder.checkpoints.save(saved.step, saved.groups | {"weights/team": weights}, saved.state, 3)
    with pytest.raises(InputError, match="no longer fits"):
        resume(run, {"steps": 64})


def test_a_slow_start_of_ray_is_explained(monkeypatch):
    def time_out(**_):
        raise Exception("The current node timed out during startup.")

    monkeypatch.setattr("ray.init", time_out)
    with pytest.raises(RunError, match=r"resources\.runners=0"), ray_session():
        pass
