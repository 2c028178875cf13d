import json
import socket
import struct
import time
from pathlib import Path

import psutil
import pytest
from wandb.proto.wandb_internal_pb2 import Record

from huddle.experiment.config import WandbConfig
from huddle.experiment.errors import InputError
from huddle.experiment.run_folder import RunFolder
from huddle.experiment.tracking import Tracker, check_wandb

OFFLINE = WandbConfig(project="tests", group="seeds", mode="offline")
CANARY = "c0ffee" * 6 + "c0de"


def segments(folder):
    """What each offline W&B file holds, oldest first. The files are within one 32 KiB block."""
    found = []
    for name in folder.storage.files("wandb"):
        if name.startswith("offline-run") and name.endswith(".wandb"):
            content, records = folder.storage.read(f"wandb/{name}")[7:], []
            while content:
                (length,) = struct.unpack_from("<H", content, 4)
                records.append(Record.FromString(content[7 : 7 + length]))
                content = content[7 + length :]
            found.append(records)
    return found


def of_type(records, kind):
    return [getattr(record, kind) for record in records if record.WhichOneof("record_type") == kind]


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def steps(records):
    return [values(history.item)["env_steps"] for history in of_type(records, "history")]


def test_a_resumed_run_keeps_its_id_and_each_part_ends_as_it_went(location):
    with RunFolder.create(location, "x", {"algo": {"lr": 0.1}}) as folder:
        with pytest.raises(ZeroDivisionError), Tracker(folder, OFFLINE) as tracker:
            tracker.log({"env_steps": 10, "loss": float("nan")})
            tracker.log({"env_steps": 20, "loss": 1.0})
            raise ZeroDivisionError
        with Tracker(folder, OFFLINE, start=10) as resumed:
            resumed.log({"env_steps": 20, "loss": 2.0})
            resumed.log_evaluation({"metrics": {"score": {"mean": 0.5, "low": 0.4, "high": 0.6}}})
    assert folder.metrics.read() == [{"env_steps": 10, "loss": None}, {"env_steps": 20, "loss": 2.0}]

    first, second = segments(folder)
    for records, expected_steps, exit_code in ((first, [10, 20], 1), (second, [20], 0)):
        run = of_type(records, "run")[0]
        assert (run.run_id, run.project, run.run_group) == (tracker.run_id, "tests", "seeds")
        assert values(run.config.update)["algo.lr"] == 0.1
        assert "env_steps" in {metric.step_metric for metric in of_type(records, "metric")}
        assert steps(records) == expected_steps
        assert of_type(records, "exit")[0].exit_code == exit_code
    summary = values(item for record in of_type(second, "summary") for item in record.update)
    assert (summary["eval/score"], summary["eval/score_low"]) == (0.5, 0.4)


def test_the_run_that_wandb_agent_names_is_adopted(tmp_path, monkeypatch):
    for name, value in {"SWEEP_ID": "sweep1", "RUN_ID": "trial1", "PROJECT": "swept"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    with RunFolder.create(tmp_path, "x", {}) as folder, Tracker(folder, WandbConfig()) as tracker:
        tracker.log({"env_steps": 1})
    run = of_type(segments(folder)[0], "run")[0]
    assert (run.run_id, run.project, run.sweep_id) == ("trial1", "swept", "sweep1")


def test_with_a_silent_server_every_row_is_kept_offline_and_the_key_is_not(tmp_path, monkeypatch, caplog):
    with socket.create_server(("127.0.0.1", 0)) as server:  # it never answers
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("WANDB_API_KEY", CANARY)
        for name in ("HOME", "XDG_CACHE_HOME"):
            monkeypatch.setenv(name, str(tmp_path))
        online = WandbConfig(project="tests", mode="online")
        with RunFolder.create(tmp_path / "run", "x", {}) as folder, Tracker(folder, online) as tracker:
            for step in range(1, 51):
                tracker.log({"env_steps": step})
            for _ in range(50):  # far more than a pipe holds
                tracker._relay.send(json.dumps({"summary": {"padding": "x" * 20_000}}) + "\n")
    assert steps(segments(folder)[0]) == list(range(1, 51))
    assert "wandb sync" in caplog.text
    files = [path for path in Path(tmp_path).rglob("*") if path.is_file()]
    assert [path for path in files if CANARY.encode() in path.read_bytes()] == []


def test_sigterm_to_every_process_loses_no_later_row(tmp_path):
    with RunFolder.create(tmp_path, "x", {}) as folder, Tracker(folder, OFFLINE) as tracker:
        relay = psutil.Process(tracker._relay._process.pid)
        log = tmp_path / "wandb" / "debug.log"
        while not (log.exists() and "run started" in log.read_text()):
            assert relay.status() != psutil.STATUS_ZOMBIE
            time.sleep(0.05)
        service = relay.children()
        for process in (relay, *service):
            process.terminate()
        while any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in service):
            time.sleep(0.05)
        tracker.log({"env_steps": 7})
    assert [step for records in segments(folder) for step in steps(records)] == [7]


def test_an_online_project_needs_a_key(tmp_path, monkeypatch):
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path))
    online = WandbConfig(project="tests", mode="online")
    with pytest.raises(InputError, match="wandb login"):
        check_wandb(online)
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1:9 login user password {CANARY}\n")
    check_wandb(online)


def test_without_a_project_only_the_metrics_file_is_written(tmp_path):
    with RunFolder.create(tmp_path, "x", {}) as folder, Tracker(folder, WandbConfig()) as tracker:
        tracker.log({"env_steps": 1})
    assert folder.storage.files() == ["config.yaml", "metrics.jsonl"]
