import json
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from huddle import rl, supervised
from huddle.cli.main import app
from huddle.experiment.errors import InputError
from huddle.experiment.run_folder import RunFolder
from huddle.models.config import BUILT_IN_MODELS
from huddle.rl.saved import SavedTeams
from huddle.supervised.cloning import record, record_function
from huddle.supervised.cloning.config import CriticConfig
from huddle.supervised.cloning.recording import Recording
from huddle.supervised.cloning.windows import Windows, discounted
from huddle.supervised.weights import build_model

ROOT = Path(__file__).parents[2].resolve()
TOYS = ROOT / "tests" / "toy_games.py"
ONE_CORE = {"resources.cpus": 1}
SHORT_PPO = ONE_CORE | {"resources.runners": 0, "speed.compile": False, "evaluation.episodes": 0}
SHORT_PPO |= {"steps": 256, "algo": {"games": 32, "rollout": 8, "epochs": 1, "minibatches": 1, "lr": 1e-4}}
GOALS = {"env": {"name": "two_goals", "side": 2, "max_steps": 4}}


@pytest.fixture(autouse=True)
def in_a_new_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def by_task(tmp_path_factory):
    """Episodes of an expert whose action is the number of its task."""
    file = tmp_path_factory.mktemp("recordings") / "goals.npz"
    record_function(
        lambda _, infos: {a: info["task"] for a, info in infos.items()}, GOALS, file, episodes=200
    )
    return file


def clone(data, updates=40, batch=32, **changes):
    settings = {"data": data, "samples": updates * batch, "optim": {"batch": batch, "lr": 0.02}}
    settings |= {"model.width": 32, "validation.every": updates * batch}
    return supervised.train("clone", ONE_CORE | settings | changes)


def score(run, metric, episodes=200, **options):
    return rl.evaluate(run, ONE_CORE, episodes=episodes, **options)["metrics"][metric]["mean"]


MODELS = [{"name": name} for name in BUILT_IN_MODELS] + [
    {"cell": "rnn"},
    {"name": "ic3net", "cell": "lstm"},
    {"name": "variational", "cell": "gru", "latent_steps": 2},
    {"name": f"{ROOT}/examples/own_model.py:Loudest"},
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: "-".join(map(str, model.values()))[-24:])
def test_any_model_learns_the_recorded_actions(by_task, model):
    run = clone(by_task, updates=30, batch=32, model=model)
    assert run.validation["nll"] < 0.5 * np.log(4) and run.validation["accuracy"] > 0.9
    assert score(run, "episode_length", episodes=4) <= 4


def test_talk_without_exchanges_is_refused_unless_the_run_exists(by_task, monkeypatch):
    settings = {"data": by_task, "samples": 32, "model": {"name": "shared", "talk": True, "exchanges": 0}}
    with pytest.raises(InputError, match="no round of messages"):
        supervised.train("clone", ONE_CORE | settings, out="run")
    with monkeypatch.context() as earlier_version:
        earlier_version.setattr("huddle.rl.teams.check_talk", lambda teams: None)
        supervised.train("clone", ONE_CORE | settings, out="run")
    assert supervised.train("clone", ONE_CORE | settings, out="run", carry_on=True).finished


def test_ppo_goes_on_from_the_clones_policy_critic_and_scales():
    game = {"env": {"name": f"{TOYS}:Toy"}}
    record_function(
        lambda seen, _: {a: cue.argmax() for a, cue in seen.items()}, game, "toy.npz", episodes=200
    )
    with pytest.raises(InputError, match="never decides which code runs"):
        clone("toy.npz")
    cloned = clone("toy.npz", **game)
    assert score(cloned, "return_per_agent") > 0.97
    tuned = rl.train(game, SHORT_PPO | {"init_from": cloned})
    (row,) = RunFolder.open(tuned).metrics.read()
    assert row["return_per_agent"] > 0.97 and "policy_loss" in row  # no batch went on measuring scales
    before, after = (SavedTeams.load(run).weights["team"] for run in (cloned, tuned))
    assert before["critic.returns.mean"] == 1 and before["normalisers.0.floats.mean"].sum() == pytest.approx(
        1
    )
    assert 0 < np.abs(before["heads.0.discrete.weight"] - after["heads.0.discrete.weight"]).max() < 1e-3


def test_a_teacher_with_memory_agrees_with_its_own_recording():
    teacher = rl.train(
        "traffic_junction", SHORT_PPO | {"model": {"cell": "lstm", "channel": "local"}, "algo.lr": 1e-9}
    )
    header = record(teacher, "own.npz", {"env.max_steps": 12}, episodes=20, greedy=True)
    assert header.lengths.tolist() == [12] * 20
    task, _ = supervised.load_run(
        clone("own.npz", 1, model={"cell": "lstm", "channel": "local", "width": 64})
    )
    weights = {f"0.{name}": array for name, array in SavedTeams.load(teacher).weights["team"].items()}
    assert task.test(build_model(task, 0, weights), task.splits.train)["accuracy"]["mean"] == 1
    assert 0.05 < Recording.read(Path("own.npz")).arrays["action/car/discrete"].mean() < 0.95


def test_symbols_that_no_recording_holds_learn_to_carry_what_the_expert_knew():
    game = {"env": {"name": f"{TOYS}:Tell", "unlike": True}}
    record_function(lambda seen, _: {"a": 0, "b": seen["a"].argmax()}, game, "tell.npz", episodes=200)
    run = clone("tell.npz", updates=150, model={"name": "discrete", "exchanges": 1}, **game)
    assert score(run, "success_rate") > 0.9 and score(run, "success_rate", mute=True) < 0.4


def test_a_latent_learns_the_experts_shared_randomness():
    dice, game = random.Random(0), {"env": {"name": "blocker", "n_actions": 2, "n_agents": 5, "plays": 20}}
    record_function(lambda seen, _: dict.fromkeys(seen, dice.randrange(2)), game, "dice.npz", episodes=30)
    with_latent, without = (clone("dice.npz", 80, model={"name": name}) for name in ("variational", "cloned"))
    assert score(with_latent, "agreement") > 0.5
    assert score(without, "agreement") < 0.1  # five independent coins agree one time in 16


def test_teams_and_continuous_actions_are_cloned():
    game = {"env": {"name": "simple_spread", "continuous_actions": True, "max_cycles": 5}}
    teams = {"teams": {"one": {"agents": "agent_0"}, "two": {"agents": ["agent_1", "agent_2"]}}}
    pushes = {f"agent_{number}": np.full(5, push, np.float32) for number, push in enumerate((0.9, 0.2, 0.2))}
    record_function(lambda *_: pushes, game | teams, "push.npz", episodes=20)
    run = clone("push.npz", 60, **{"teams.two.model.name": "independent", "algo.critic": "central"})
    assert [team.model.name for team in SavedTeams.load(run).teams.values()] == ["commnet", "independent"]
    seen = dict.fromkeys(pushes, Recording.read(Path("push.npz")).arrays["observation/agent/floats"][0, 0])
    actions = rl.load_policy(run, greedy=True).act(seen)
    assert all(np.allclose(actions[agent], pushes[agent], atol=0.1) for agent in pushes)


def test_windows_count_each_step_once_and_stay_within_their_episode():
    lengths = np.array([3, 10, 1, 7])
    masks = {name: np.ones((21, 1), bool) for name in ("acts", "talks", "alive")}
    team = masks | {"step": np.arange(21), "first": np.zeros((21, 1), bool), "team/start": np.zeros(21, bool)}
    windows = Windows.of([team], lengths, np.array([1, 3]), sequence=4, burn_in=2)
    batch = windows[np.arange(len(windows))]
    assert batch["0/step"][batch["counts"]].tolist() == [*range(3, 13), *range(14, 21)]
    assert batch["0/step"][:, 0].tolist() == [3, 5, 9, 14, 16] and batch["0/first"][:, 0].all()
    assert batch["0/acts"].sum((1, 2)).tolist() == [4, 6, 4, 4, 5]


def test_returns_end_with_a_life_and_go_on_past_a_time_limit():
    steps, never = np.ones((4, 1), np.float32), np.zeros((4, 1), bool)
    ends, half = np.array([[False], [True], [False], [True]]), CriticConfig(gamma=0.5)
    assert discounted(steps, ~never, ends, never, half).ravel().tolist() == [1.5, 1, 1.5, 1]
    assert discounted(steps, ~never, never, ends, half).ravel().tolist() == [2, 2, 2, 2]


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": np.array([Trap()])}, "damaged: Object arrays"),
        ({"header": None}, "not one of recorded episodes"),
        ({"acts": None}, "damaged: acts"),
        ({"lengths": np.array([5, 5, 5])}, "has the shape"),
        ({"action/agent/discrete": lambda actions: actions + 9}, "outside its space"),
        ({"rewards": lambda rewards: rewards * np.nan}, "not finite"),
    ],
)
def test_a_damaged_recording_is_refused_and_runs_no_code(by_task, changes, message):
    with np.load(by_task) as archive:
        arrays = dict(archive)
    arrays |= {name: change(arrays[name]) if callable(change) else change for name, change in changes.items()}
    np.savez("bad.npz", **{name: array for name, array in arrays.items() if array is not None})
    with pytest.raises(InputError, match=message):
        clone("bad.npz")
    assert not Path("sprung").exists()


def test_a_recording_cannot_name_a_model(by_task):
    Path("trap.py").write_text("open('sprung', 'w')")
    recording = Recording.read(by_task)
    recording.header.config["teams"] = {"all": {"agents": ["*"], "model": {"name": "trap.py:Model"}}}
    recording.write(Path("named.npz"))
    assert SavedTeams.load(clone("named.npz", 1)).team("all").model.name == "commnet"
    assert not Path("sprung").exists()


def test_other_files_games_and_actions_are_refused(by_task):
    for content in (b"", pickle.dumps(Trap()), by_task.read_bytes()[:-200]):
        Path("bad.npz").write_bytes(content)
        with pytest.raises(InputError, match="is cut short, or is not a file of recorded episodes"):
            clone("bad.npz")
    with pytest.raises(InputError, match=r"are not those of the game"):
        clone(by_task, **{"env.side": 4})
    with pytest.raises(InputError, match=r"needs an action in Discrete\(.\), but the policy gave 9"):
        record_function(lambda seen, _: dict.fromkeys(seen, 9), GOALS, "new.npz")
    assert not Path("sprung").exists() and not Path("new.npz").exists()


def test_the_commands_record_clone_and_play(by_task):
    def huddle(*words, status=0):
        result = CliRunner().invoke(app, [str(word) for word in words])
        assert result.exit_code == status, result.output
        return result

    assert (
        "--play"
        in huddle("train", "clone", f"data={by_task}", "samples=512", "optim.batch=64", "--out", "run").output
    )
    assert "accuracy" in json.loads(huddle("eval", "run", "--json").stdout)["metrics"]
    assert json.loads(huddle("eval", "run", "--episodes", 5, "--json").stdout)["episodes"] == 5
    assert "Recorded 7 episodes" in huddle("record", "run", "-o", "again.npz", "--episodes", 7).output
    assert "exists already" in huddle("record", "run", "-o", "again.npz", status=2).output
    assert "needs data=PATH" in huddle("train", "clone", status=2).output
    assert "Trained for 1,024" in huddle("resume", "run", "samples=1024", "optim.batch=64").output


def test_a_team_critic_is_cloned_only_with_the_recorded_state():
    record(rl.train("combat", SHORT_PPO | {"algo.sequence": 8}).path, "battles.npz", episodes=8)
    run = clone("battles.npz", 1, model={"cell": "gru", "egocentric": True})
    assert run.config.algo.critic == "team"
    with pytest.raises(InputError, match=r"has 148 numbers, and that of the game as env\.\* sets it has 76"):
        clone("battles.npz", 1, **{"env.tactical_state": False})
