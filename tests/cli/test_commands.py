"""The commands called in this process: what they print, and how they refuse bad input."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from huddle.cli.main import app
from huddle.experiment.run_folder import RunFolder

TOYS = Path(__file__).parent.parent / "toy_games.py"
TINY = ["steps=256", "algo.games=4", "algo.rollout=8", "resources.runners=0", "evaluation.episodes=20"]


def huddle(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "[bold] it's"
    result = huddle("train", f"--env.name={TOYS}:Toy", *TINY, "--out", path)
    assert result.exit_code == 0, result.output
    return path, result.stdout


def test_training_prints_its_first_and_last_iteration_then_the_evaluation(trained):
    path, output = trained
    lines = output.splitlines()
    assert "32 of 256 env steps" in lines[0]
    assert all(word in lines[1] for word in ("steps/s", "left", "return_per_agent"))
    assert any(line.startswith("100%  256 of 256") for line in lines)
    estimate = json.loads((path / "evaluation.json").read_text())["metrics"]["return_per_agent"]
    assert f"{estimate['mean']:.4g}  [{estimate['low']:.4g}, {estimate['high']:.4g}]" in output
    assert "[bold] it" in lines[-1]
    assert "\x1b" not in output


def test_a_runs_config_trains_the_same_run_again(trained, tmp_path):
    result = huddle("train", trained[0] / "config.yaml", "--out", tmp_path)
    assert result.exit_code == 0, result.output
    first, again = (RunFolder.open(path).checkpoints.load().groups for path in (trained[0], tmp_path))
    weights = next(group for group in first if group.startswith("weights"))
    assert all((first[weights][name] == again[weights][name]).all() for name in first[weights])


def test_an_existing_run_is_refused_and_a_finished_one_is_left_as_it_is(trained):
    path, output = trained
    before = {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}
    refusal = huddle("train", f"env.name={TOYS}:Toy", "--out", path)
    assert refusal.exit_code == 2
    assert "huddle resume" in refusal.stderr
    resumed = huddle("resume", path)
    assert resumed.exit_code == 0
    assert output.endswith(resumed.stdout)
    assert {file: file.read_bytes() for file in path.rglob("*") if file.is_file()} == before


def test_list_shows_presets_and_games():
    assert huddle("list").stdout.count("  traffic_junction  ") == 2
    assert "  commnet  " in huddle("list").stdout


def test_the_number_of_episodes_can_be_given_either_way(trained):
    assert json.loads(huddle("eval", trained[0], "--episodes", "1e1", "--json").stdout)["episodes"] == 10
    output = huddle("eval", trained[0], "evaluation.episodes=1").stdout
    assert "on 1 fresh episode:" in output
    assert "[unknown]" in output
    assert "Give the run's folder" in huddle("eval", trained[0] / "config.yaml").stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train", "huddle list"),
        ("train trafic_junction", "Did you mean 'traffic_junction'"),
        ("train env.name=trafic_junction", "Did you mean 'traffic_junction'"),
        ("train traffic_junction step=5", "Did you mean 'steps'"),
        ("train traffic_junction lr=0.1", "Did you mean 'algo.lr'"),
        ("train traffic_junction env.levle=hard", "Did you mean 'env.level'"),
        ("train traffic_junction env.level=hrad", "Did you mean 'hard'"),
        ("train traffic_junction model.name=comnet", "Did you mean 'commnet'"),
        ("train traffic_junction model.cell=lsmt", "Did you mean 'lstm'"),
        ("train traffic_junction steps=many", "for steps: it should be a valid integer"),
        ("train traffic_junction steps=0", "for steps: it should be greater"),
        ("train traffic_junction steps=1e30", "for steps: it should be"),
        ("train traffic_junction steps 5", "Expected key=value"),
        ("train traffic_junction env.n_agents=0", "env.n_agents"),
        ("train traffic_junction algo.games=1e6 algo.rollout=1e5", "GB"),
        ("train traffic_junction resources.runners=200 resources.cpus=2", "there are 2"),
        ("train traffic_junction resources.learners=99 resources.gpus_per_learner=1", "GPUs"),
        ("train traffic_junction wandb.project=p wandb.mode=online", "wandb login"),
        ("train traffic_junction --outt x", "Did you mean '--out'"),
        ("train traffic_junction --steps 1000", "Write steps=1000"),
        ("train traffic_junction out=runs/x", "Use --out"),
        ("train game.py", "env.name=game.py"),
        ("train game.py:Game", "env.name=game.py:Game"),
        ("train traffic_junction model.options.x=1", "model.options.x has no effect"),
        ("train traffic_junction init_from=absent", "init_from: There is no run"),
        ("eval RUN evaluation.episodes=5 --episodes 6", "Give only one"),
        ("train broken.yaml", "broken.yaml, line 3"),
        ("train absent.yaml", "Cannot read absent.yaml"),
        ("resume runs/absent", "no run at runs/absent"),
        ("eval runs/absent", "no run at runs/absent"),
        ("eval RUN --episodes 0", "--episodes"),
        ("eval RUN --episode 5", "Did you mean '--episodes'"),
        ("resume RUN model.cell=gru", "model.cell cannot change"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(trained, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NETRC", str(tmp_path / "none"))
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path))
    (tmp_path / "broken.yaml").write_text("steps: 5\nenv: [\n")
    result = huddle(*(trained[0] if word == "RUN" else word for word in command.split()))
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert list(tmp_path.glob("runs/*")) == []


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["train", "traffic_junction", "step=5"]])
def test_quick_answers_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "huddle.cli", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert imported & {"torch", "ray", "numba", "wandb", "scipy", "pandas"} == set()
