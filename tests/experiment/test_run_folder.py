import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from huddle.experiment import lease
from huddle.experiment.errors import InputError
from huddle.experiment.run_folder import RunFolder
from huddle.experiment.storage import Storage


def test_config_game_and_results_come_back(location, tmp_path):
    (tmp_path / "lib").mkdir()
    files = {name: tmp_path / name for name in ("game.py", "lib/rules.py")}
    for file in files.values():
        file.write_text(f"# {file.name}")
    with RunFolder.create(location, "x", {"lr": 1e-5, "name": "1e3"}, files) as folder:
        folder.write_json("evaluation.json", {"mean": np.float32(0.5), "low": float("nan")})
    folder = RunFolder.open(location)
    assert folder.read_config() == {"lr": 1e-5, "name": "1e3"}
    assert b"torch: " in folder.storage.read("config.yaml")
    assert folder.read_json("evaluation.json") == {"mean": 0.5, "low": None}
    assert (folder.game_folder() / "lib" / "rules.py").read_text() == "# rules.py"
    with pytest.raises(RuntimeError, match="not open for writing"):
        folder.write_json("evaluation.json", {})


def test_a_run_is_never_overwritten(location):
    with RunFolder.create(location, "x", {"seed": 1}) as folder:
        folder.metrics.append({"env_steps": 1})
    with pytest.raises(InputError, match="huddle resume"):
        RunFolder.create(location, "x", {"seed": 2})
    assert RunFolder.open(location).read_config() == {"seed": 1}


@pytest.mark.parametrize("name", ["notes.txt", "game/mine.py", "config.yaml"])
def test_a_folder_of_the_users_is_left_alone(location, name):
    Storage(location).write(name, b"a: 1")
    with pytest.raises(InputError, match="not empty"):
        RunFolder.create(location, "x", {})
    with pytest.raises(InputError, match=r"no run|not a run"):
        RunFolder.open(location, write=True)
    assert Storage(location).files() == [name]


def test_a_start_that_fails_frees_its_folder_but_progress_is_kept(location):
    with pytest.raises(InputError), RunFolder.create(location, "x", {}):
        raise InputError("too many runners")
    assert not Storage(location).exists()
    with pytest.raises(ZeroDivisionError), RunFolder.create(location, "x", {}) as folder:
        folder.checkpoints.save(5, {}, {})
        raise ZeroDivisionError
    assert RunFolder.open(location).checkpoints.load().step == 5


def test_default_folders_differ_within_one_second(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def start(_):
        with RunFolder.create(None, "../my game.py:make", {}) as folder:
            return folder.storage.local

    with ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(start, range(8)))
    assert len(paths) == 8
    assert {path.parent for path in paths} == {tmp_path / "runs"}


def test_a_missing_run_points_to_the_nearest(tmp_path):
    RunFolder.create(tmp_path / "hard", "x", {}).close()
    with pytest.raises(InputError, match=r"Did you mean .*hard\?"):
        RunFolder.open(tmp_path / "hrad")


def test_metrics_go_on_from_the_checkpoint_without_gap_or_repeat(location):
    with RunFolder.create(location, "x", {}) as folder:
        for step in (10, 20, 30):
            folder.metrics.append({"env_steps": step, "life": 1})
            if step == 20:
                folder.checkpoints.save(step, {}, {})
                assert len(RunFolder.open(location).metrics.read()) == 2  # durable with the checkpoint
    folder.storage.write("metrics.jsonl", folder.storage.read("metrics.jsonl") + b'{"env_steps": 4')
    with RunFolder.open(location, write=True) as folder:
        folder.metrics.cut_back("env_steps", 20)
        folder.metrics.append({"env_steps": 30, "life": 2})
    rows = [json.loads(line) for line in folder.storage.read("metrics.jsonl").splitlines()]
    assert [(row["env_steps"], row["life"]) for row in rows] == [(10, 1), (20, 1), (30, 2)]


def test_of_simultaneous_writers_exactly_one_wins(location):
    barrier = threading.Barrier(4)

    def contend(_):
        barrier.wait()
        try:
            return lease.Lease(Storage(location))
        except InputError:
            return None

    for _ in range(3):
        with ThreadPoolExecutor(4) as pool:
            (winner,) = filter(None, list(pool.map(contend, range(4))))
        winner.check()
        winner.release()


def test_the_lease_ends_with_a_killed_writer(tmp_path):
    program = (
        "import sys; from huddle.experiment.run_folder import RunFolder\n"
        "folder = RunFolder.create(sys.argv[1], 'x', {}); print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(InputError, match=f"in use by process {writer.pid}"):
            RunFolder.open(tmp_path, write=True)
        writer.kill()
        os.waitid(os.P_PID, writer.pid, os.WEXITED | os.WNOWAIT)  # dead, but not yet reaped
        with RunFolder.open(tmp_path, write=True) as folder:
            assert folder.checkpoints.load() is None


def test_a_writer_elsewhere_holds_the_run_only_while_its_heart_beats(location, monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(lease, "_machine", lambda: str(time.monotonic_ns()))  # never the same machine
    first = RunFolder.create(location, "x", {})
    with pytest.raises(InputError, match="in use"):
        RunFolder.open(location, write=True)

    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.3)
    with first._lease._lock:  # the first writer's machine freezes
        second = RunFolder.open(location, write=True)
    with pytest.raises(lease.LeaseLost):
        first.checkpoints.save(1, {}, {})
    with pytest.raises(lease.LeaseLost):
        first.metrics.append({"env_steps": 1})
    first.close(failed=True)
    with second:
        second.checkpoints.save(2, {}, {})
    assert RunFolder.open(location).checkpoints.names() == ["000001-step-2"]


def test_a_uri_keeps_its_options_last_and_holds_no_password():
    assert Storage("mock:///sweep/?region=eu").path_of("trial") == "mock:///sweep/trial?region=eu"
    with pytest.raises(InputError) as refusal:
        Storage("mock://id:hunter2@bucket/run")
    assert "password" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
