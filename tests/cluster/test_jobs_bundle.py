"""What `huddle submit` uploads, and what it refuses before it uploads anything."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from huddle.cli.main import app
from huddle.cluster.jobs import bundle
from huddle.cluster.jobs.planning import JOB_CONFIG, Command, plan_job

KEY = "5ec2e7" * 6 + "abcd"
OUT = ["--out", "/shared/run"]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    files = {
        "project/games/maze.py": "import rules\n\ndef parallel_env(layout): ...\n",
        "project/games/rules.py": "SIZE = 3\n",
        "project/games/unused.py": "",
        "project/maps/first.txt": "#.#",
        "project/base.yaml": "steps: 500\nenv: {name: games/maze.py, layout: maps/first.txt}\n",
        "project/mine.yaml": "preset: base.yaml\nseed: 7\n",
        "project/.gitignore": "games/\n",
        "project/.env": f"WANDB_API_KEY={KEY}\n",
        "project/deploy.pem": "",
        "project/runs/old/config.yaml": "",
        "project/runs/old/metrics.jsonl": "",
        "elsewhere/far.py": "def parallel_env(): ...\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("WANDB_API_KEY", KEY)


def planned(name, source, *overrides, include=()):
    return plan_job(Command(name, source, overrides, {"--out": "/shared/run"}), include)


def dry_run(*words):
    return CliRunner().invoke(app, ["submit", "--dry-run", *words])


def test_a_job_takes_only_what_its_command_needs():
    job = planned("train", "mine.yaml", "wandb.group=$(date); it's")
    assert set(job.bundle.files) == {JOB_CONFIG, "maze.py", "rules.py", "maps/first.txt"}
    assert yaml.safe_load(job.bundle.files[JOB_CONFIG]) == {
        "steps": 500,
        "seed": 7,
        "env": {"name": "maze.py:parallel_env", "layout": "maps/first.txt"},
        "wandb": {"group": "$(date); it's"},
    }
    assert job.command.words() == ["train", JOB_CONFIG, "--out=/shared/run", "--resume"]


def test_a_file_named_like_a_built_in_model_is_not_taken_for_it():
    Path("commnet.py").touch()
    assert set(planned("train", "traffic_junction", "model.name=commnet").bundle.files) == {JOB_CONFIG}


def test_a_game_from_another_folder_is_taken_along():
    assert set(planned("scale", None, "env.name=../elsewhere/far.py").bundle.files) == {JOB_CONFIG, "far.py"}


def test_a_sweeps_files_keep_their_places():
    Path("lr.yaml").write_text(
        "method: grid\nmetric: {name: return_per_agent, goal: maximize}\n"
        "parameters:\n  preset: {value: mine.yaml}\n  seed: {values: [1, 2]}\n"
    )
    files = set(planned("sweep", "lr.yaml").bundle.files)
    assert files == {"lr.yaml", "mine.yaml", "base.yaml", "games/maze.py", "games/rules.py", "maps/first.txt"}


def test_a_whole_folder_loses_its_keys_and_runs():
    Path("innocent.txt").symlink_to(".env")
    files = set(planned("train", "traffic_junction", include=[Path()]).bundle.files)
    games = {f"games/{name}.py" for name in ("maze", "rules", "unused")}
    assert files == {JOB_CONFIG, "base.yaml", "mine.yaml", "maps/first.txt", *games}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--", "trian", "traffic_junction", *OUT], "Did you mean 'train'?"),
        (["--", "train", "traffic_junction", "stepz=5", *OUT], "Did you mean 'steps'?"),
        (["--", "train", "traffic_junction", "env.level=hrad", *OUT], "Did you mean 'hard'?"),
        (["--", "train", "traffic_junction", "--wait", *OUT], "Unknown option '--wait'"),
        (["--", "train", "env.name=games/mace.py", *OUT], "Did you mean 'maze.py'?"),
        (["--", "train", "traffic_junction"], "add --out"),
        (["--", "train", "traffic_junction", "--out", "runs/new"], "Ray's temporary folder"),
        (["--", "train", "traffic_junction", "--out", "/tmp/ray/run"], "Ray's temporary folder"),
        (["--", "resume", "runs/old"], "Ray's temporary folder"),
        (["--", "train", "traffic_junction", "init_from=runs/old", *OUT], "init_from is runs/old"),
        (["--", "train", "traffic_junction", "--out", "s3://me:secret@bucket/run"], "a URI with a password"),
        (["--", "train", "mine.yaml", f"env.key={KEY}", *OUT], "holds the value of WANDB_API_KEY"),
        (["--", "train", "mine.yaml", "env.layout=.env", *OUT], "never uploaded"),
        (["--include", "deploy.pem", "--", "train", "mine.yaml", *OUT], "never uploaded"),
        (["--include", "../elsewhere", "--", "train", "mine.yaml", *OUT], "outside the current folder"),
        (["--include", "absent.txt", "--", "train", "mine.yaml", *OUT], "Cannot read absent.txt"),
    ],
)
def test_refusals(words, message):
    result = dry_run(*words)
    assert result.exit_code == 2
    assert message in result.stderr
    assert KEY not in result.output


def test_a_key_inside_a_needed_file_is_refused(monkeypatch, tmp_path):
    monkeypatch.delenv("WANDB_API_KEY")
    (tmp_path / "netrc").write_text(f"machine wandb.test login user password {KEY}\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    Path("games/rules.py").write_text(f"KEY = '{KEY}'\n")
    assert "rules.py holds the key for wandb.test" in dry_run("--", "train", "mine.yaml", *OUT).stderr


def test_the_file_that_is_too_large_is_named():
    with Path("maps/first.txt").open("wb") as file:
        file.truncate(200 << 20)
    assert "maps/first.txt (200 MiB)" in dry_run("--", "train", "mine.yaml", *OUT).stderr


def test_the_staged_huddle_is_whole_and_wins_over_an_installed_one(tmp_path):
    bundle.Bundle().stage(tmp_path / "job")
    code = "import huddle.cli.main as cli, huddle.rl.presets as p; print(cli.__file__, *p.list_presets())"
    words = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path / "job", text=True).split()
    assert words[0] == str(tmp_path / "job/huddle/cli/main.py")
    assert "traffic_junction" in words
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    staged = {
        ".".join(file.parent.relative_to(tmp_path / "job").parts) for file in tmp_path.glob("job/*/*/**/*.py")
    }
    assert staged == set(project["tool"]["setuptools"]["packages"])
