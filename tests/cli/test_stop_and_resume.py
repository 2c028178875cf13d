"""The real command in processes of its own, stopped in every way."""

import json
import os
import pty
import random
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from huddle.experiment.errors import InputError
from huddle.experiment.run_folder import RunFolder
from huddle.rl import resume, train

BATCH = 512
JUNCTION = ["traffic_junction", "env.level=easy", "algo.games=32", "algo.rollout=16", "speed.compile=false"]
JUNCTION += ["evaluation.episodes=0", "resources.gpus_per_learner=0", "resources.cpus=1"]
ENDLESS = "steps=1e9"

CHATTY_GAME = """
import os
from toy_games import Toy

print("imported")

class Chatty(Toy):
    def reset(self, seed=None, options=None):
        os.write(1, b"reset\\n")
        return super().reset(seed, options)
"""


@contextmanager
def running(command):
    """The command in a process group of its own, once it has printed its first iteration."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            assert "env steps" in process.stdout.readline(), process.stderr.read()
            yield process
        finally:
            process.kill()


def logged_steps(path):
    return [json.loads(line)["env_steps"] for line in (path / "metrics.jsonl").read_text().splitlines()]


def listening_addresses(processes):
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found |= {
                link.laddr.ip for link in process.net_connections() if link.status == psutil.CONN_LISTEN
            }
    return found


def assert_all_end(processes):
    def alive():
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    yield process

    deadline = time.monotonic() + 30
    while any(alive()) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert list(alive()) == []


def test_a_run_killed_at_random_moments_ends_as_if_it_never_was(huddle_command, tmp_path):
    total, moments = 120 * BATCH, random.Random(0)
    # It saves after every iteration, so that a kill may well land inside a save.
    settings = [*JUNCTION, f"steps={total}", "checkpoint.every_seconds=0", "wandb.project=tests"]
    path = tmp_path / "killed"
    for arguments in (["train", *settings, "--out", path], ["resume", path]):
        with running([*huddle_command, *arguments]) as process:
            time.sleep(moments.uniform(0.02, 0.2))
            process.send_signal(signal.SIGSTOP)  # it is killed where it stands now
            with pytest.raises(InputError, match=f"in use by process {process.pid}"):
                resume(path)
            helpers = psutil.Process(process.pid).children(recursive=True)
        assert process.returncode == -signal.SIGKILL
        assert_all_end(helpers)

    assert resume(path, {"checkpoint.every_seconds": 60}).finished
    assert logged_steps(path) == list(range(BATCH, total + 1, BATCH))
    run_id = json.loads((path / "wandb.json").read_text())["id"]
    assert [file.name for file in path.glob("wandb/offline-run-*/*.wandb")] == [f"run-{run_id}.wandb"] * 3

    train(JUNCTION[0], [*JUNCTION[1:], f"steps={total}"], out=tmp_path / "whole")
    killed, whole = (RunFolder.open(tmp_path / name).checkpoints.load() for name in ("killed", "whole"))
    np.testing.assert_equal(killed.groups, whole.groups)


@pytest.mark.parametrize(
    ("stop", "resources"),
    [
        (signal.SIGTERM, ["resources.runners=0"]),
        (signal.SIGINT, ["resources.runners=1", "resources.learners=1", "resources.cpus=2"]),
    ],
    ids=["SIGTERM in one process", "Ctrl-C with Ray"],
)
def test_a_signal_to_the_group_saves_and_leaves_nothing_running(huddle_command, tmp_path, stop, resources):
    with running([*huddle_command, "train", *JUNCTION, ENDLESS, *resources, "--out", tmp_path]) as process:
        helpers = psutil.Process(process.pid).children(recursive=True)
        assert listening_addresses(helpers) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        os.killpg(process.pid, stop)
        _, errors = process.communicate(timeout=100)
    assert process.returncode == 1
    lines = [line for line in errors.splitlines() if line and not line.startswith("Saving")]
    assert [line.split()[0] for line in lines] == ["Run", "Stopped"], errors  # and no word from Ray
    assert f"huddle resume {tmp_path}" in lines[-1]
    assert RunFolder.open(tmp_path).checkpoints.load().step == logged_steps(tmp_path)[-1]
    assert_all_end(helpers)


def test_on_a_terminal_a_damaged_checkpoint_is_reported_beside_the_bar(huddle_command, tmp_path):
    train(JUNCTION[0], [*JUNCTION[1:], f"steps={3 * BATCH}", "checkpoint.every_seconds=0"], out=tmp_path)
    weights = max(tmp_path.glob("checkpoints/*/weights*"))
    weights.write_bytes(weights.read_bytes()[:100])

    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200", "LANG": "C.UTF-8"}
    command = [*huddle_command, "resume", tmp_path, f"steps={6 * BATCH}"]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):  # how Linux reports the end
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert process.returncode == 0, screen
    for text in (f"Falling back to 000002-step-{2 * BATCH}", "━", "100%", "steps/s", "left", "success_rate"):
        assert text in screen.decode()
    assert logged_steps(tmp_path) == list(range(BATCH, 6 * BATCH + 1, BATCH))


def test_eval_prints_only_json_even_if_the_game_talks_and_its_source_is_gone(huddle_command, tmp_path):
    sources = {
        "chatty.py": CHATTY_GAME,
        "toy_games.py": (Path(__file__).parents[1] / "toy_games.py").read_text(),
    }
    for name, source in sources.items():
        (tmp_path / name).write_text(source)
    settings = ["env.name=chatty.py:Chatty", "steps=64", "resources.runners=0", "evaluation.episodes=0"]
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "check": True}
    subprocess.run([*huddle_command, "train", *settings, "--out", "run"], **options)
    for name in sources:
        (tmp_path / name).unlink()

    result = subprocess.run([*huddle_command, "eval", "run", "--episodes", "7", "--json"], **options)
    evaluation = json.loads(result.stdout)
    assert evaluation["episodes"] == 7
    assert set(evaluation["metrics"]["return_per_agent"]) == {"mean", "low", "high"}
    assert {"imported", "reset"} <= set(result.stderr.split())
