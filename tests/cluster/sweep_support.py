"""What the tests of sweeps, agents and scaling studies share."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from wandb.proto.wandb_internal_pb2 import Record

HUDDLE = [sys.executable, "-m", "huddle.cli"]
ITERATION = 4  # env steps
BASE = {
    "env": {"name": "sweep_game.py:Dial"},
    "steps": 5 * ITERATION,
    "algo": {"games": 2, "rollout": 2, "epochs": 1, "minibatches": 1},
    "evaluation": {"episodes": 4},
}
HEADER = {
    "method": "grid",
    "command": ["huddle", "train", "base.yaml", "${args}"],
    "metric": {"name": "return_per_agent", "goal": "maximize"},
}


def lay_out(folder, **sweep):
    """A user's folder, with a game, a config and a sweep file."""
    shutil.copy(Path(__file__).with_name("sweep_game.py"), folder)
    (folder / "base.yaml").write_text(yaml.dump(BASE))
    (folder / "sweep.yaml").write_text(yaml.dump(HEADER | sweep, sort_keys=False))


def start(command, folder, **variables):
    """In a process group of its own, as from a terminal. All that wandb writes stays in `folder`."""
    homes = {f"WANDB_{kind}_DIR": str(folder / "wandb-home") for kind in ("DATA", "CACHE", "CONFIG")}
    return subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | homes | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    )


def finish(process, seconds=240):
    """Its exit status and output."""
    try:
        output = process.communicate(timeout=seconds)[0]
    finally:
        process.kill()
    return process.returncode, output


def huddle(arguments, folder, **variables):
    return finish(start([*HUDDLE, *arguments.split()], folder, **variables))


def steps_in(run):
    file = run / "metrics.jsonl"
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [json.loads(line)["env_steps"] for line in lines]


def files_holding(secret, folder):
    return [path for path in folder.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def offline_runs(run):
    """For each offline W&B file of a run: its `run` record, its rows and its exit code."""
    found = []
    for file in sorted(run.glob("wandb/offline-run-*/*.wandb")):
        content, records = file.read_bytes()[7:], []  # then 7 bytes before each record, within one block
        while content:
            end = 7 + int.from_bytes(content[4:6], "little")
            records.append(Record.FromString(content[7:end]))
            content = content[end:]
        rows = [
            {
                item.key or ".".join(item.nested_key): json.loads(item.value_json)
                for item in record.history.item
            }
            for record in records
            if record.HasField("history")
        ]
        (exit_code,) = [record.exit.exit_code for record in records if record.HasField("exit")]
        found.append((next(record.run for record in records if record.HasField("run")), rows, exit_code))
    return found
