"""Sweeps that live on W&B's server, run by `huddle agent` and by plain `wandb agent`."""

import sys

import pytest
from sweep_support import HUDDLE, ITERATION, files_holding, finish, huddle, lay_out, start, steps_in
from wandb_server import KEY, SWEEP_ID, WandbServer

from huddle.cluster.sweeps.folder import read_trials
from huddle.cluster.sweeps.server import register_sweep
from huddle.experiment.errors import InputError
from huddle.experiment.run_folder import RunFolder

PATH = f"team/tests/{SWEEP_ID}"
PARAMETERS = {"env": {"parameters": {"pay": {"min": 0.0, "max": 9.0}}}, "algo.lr": {"values": [1e-5, 1e-3]}}


@pytest.fixture
def server():
    with WandbServer() as server:
        yield server


def test_the_agent_runs_several_trials_at_once_and_obeys_stop_and_exit(tmp_path, server):
    lay_out(tmp_path, method="bayes", project="tests", parameters=PARAMETERS)
    status, output = huddle("sweep sweep.yaml resources.cpus=1 --register", tmp_path, **server.variables)
    assert status == 0 and f"huddle agent {PATH}" in output, output
    assert server.sweep["command"][-1] == "resources.cpus=1" and server.sweep["method"] == "bayes"

    endless = {"env": {"pay": 9.0, "brake": "sweep.yaml"}, "steps": 10**6}
    server.handout = [{"env": {"pay": float(pay)}, "algo.lr": 1e-5} for pay in range(4)] + [endless, endless]
    server.to_stop, server.to_cancel = {"run4"}, {"run5"}
    status, output = huddle(f"agent {PATH} --out out --parallel 2", tmp_path, **server.variables)
    assert status == 0, output

    assert server.most_at_once == 2 and sorted(server.runs) == [f"run{number}" for number in range(6)]
    assert [trial.state for trial in read_trials(tmp_path / "out")] == ["finished"] * 4 + ["stopped"] * 2
    for name, run in server.runs.items():
        folder = tmp_path / "out/trials" / name
        assert [row["env_steps"] for row in run.rows] == steps_in(folder)
        assert RunFolder.open(folder).checkpoints.load().step == steps_in(folder)[-1]
        assert (run.options["sweep"], run.exit_codes) == (SWEEP_ID, [0])
    # The server's search reads parameters back in the shape that it sent them.
    assert server.runs["run3"].config["env"] == {"pay": 3.0}
    assert server.runs["run3"].summary["return_per_agent"] == 3
    assert not files_holding(KEY, tmp_path)


def test_plain_wandb_agent_runs_huddle_train(tmp_path, server):
    lay_out(tmp_path)
    server.sweep = {"program": "huddle", "command": [*HUDDLE, "train", "${args}"]}
    server.handout = [{"preset": "base.yaml", "env": {"pay": 4.0, "fault": None}, "algo.lr": 1e-5}]
    agent = start([sys.executable, "-m", "wandb", "agent", "--count=1", PATH], tmp_path, **server.variables)
    status, output = finish(agent)
    run = server.runs["run0"]
    assert status == 0 and (run.options.get("sweep"), run.exit_codes) == (SWEEP_ID, [0]), output
    assert [(row["env_steps"], row["return_per_agent"]) for row in run.rows][-1] == (5 * ITERATION, 4)
    assert run.config["algo.lr"] == 1e-5 and run.config["env.fault"] is None


def test_an_unknown_sweep_is_named(tmp_path, server):
    status, output = huddle("agent team/tests/other", tmp_path, **server.variables)
    assert status == 2 and "team/tests/other not found" in output and "Traceback" not in output


def test_registering_is_refused_offline_and_without_a_key(tmp_path, monkeypatch):
    lay_out(tmp_path, method="random", project="tests", parameters=PARAMETERS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NETRC", str(tmp_path / "none"))
    with pytest.raises(InputError, match="mode is offline"):
        register_sweep("sweep.yaml")
    with pytest.raises(InputError, match="no W&B key"):
        register_sweep("sweep.yaml", ["wandb.mode=online"])
