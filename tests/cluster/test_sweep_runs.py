"""Real sweeps on Ray Tune with the real wandb client, through the command line."""

import csv
import os
import signal
import socket
import time

import pytest
from sweep_support import (
    HUDDLE,
    ITERATION,
    files_holding,
    finish,
    huddle,
    lay_out,
    offline_runs,
    start,
    steps_in,
)
from wandb_server import KEY, WandbServer

from huddle.cluster.sweeps.folder import read_trials
from huddle.cluster.sweeps.games import EPISODE_METRICS, LOSS_METRICS, RUN_METRICS
from huddle.experiment.run_folder import RunFolder
from huddle.rl.config import load_config


def every_step(iterations):
    return [ITERATION * number for number in range(1, iterations + 1)]


def test_an_interrupted_sweep_carries_on_and_gives_six_whole_runs(tmp_path):
    brake, out = tmp_path / "brake", tmp_path / "out"
    brake.touch()
    games = [{"pay": 2}, {"pay": 3, "brake": str(brake)}, {"pay": 1}]
    parameters = {"env": {"values": games}, "seed": {"values": [1, 2]}, "steps": {"value": 30 * ITERATION}}
    lay_out(tmp_path, name="dials", project="tests", parameters=parameters)
    with WandbServer() as server:
        sweep = start([*HUDDLE, "sweep", "sweep.yaml", "--out", "out"], tmp_path, **server.variables)
        while len(steps_in(out / "trials/002")) < 2 and sweep.poll() is None:
            time.sleep(0.1)
        os.killpg(sweep.pid, signal.SIGINT)
        status, output = finish(sweep, seconds=30)
        assert status == 1 and f"--out {out}" in output and "Traceback" not in output, output
        saved = RunFolder.open(out / "trials/002").checkpoints.load().step
        assert saved == steps_in(out / "trials/002")[-1] < 30 * ITERATION
        done = [trial.name for trial in read_trials(out) if trial.state == "finished"]
        assert done and "002" not in done

        brake.unlink()
        status, output = huddle("sweep sweep.yaml --out out", tmp_path, **server.variables)
    assert status == 0, output
    assert not any(f"Trial {name} starts" in output for name in done)

    runs = {run.options["displayName"]: run for run in server.runs.values()}
    assert len(server.runs) == 6
    for number in range(6):
        run = runs[f"dials-00{number}"]
        assert (
            [row["env_steps"] for row in run.rows] == steps_in(out / f"trials/00{number}") == every_step(30)
        )
        assert (run.options["groupName"], run.exit_codes[-1]) == ("dials", 0)
        assert (run.config["env.pay"], run.config["seed"]) == (games[number // 2]["pay"], 1 + number % 2)
    assert len(runs["dials-002"].exit_codes) == 2  # one id for both parts
    assert all(len(runs[f"dials-{name}"].exit_codes) == 1 for name in done)
    assert not files_holding(KEY, tmp_path) and KEY not in output

    table = list(csv.DictReader((out / "results.csv").read_text().splitlines()))
    assert [(float(row["return_per_agent"]), row["seeds"]) for row in table] == [(3, "2"), (2, "2"), (1, "2")]
    assert load_config(out / "best.yaml").env.arguments["pay"] == 3
    known = {*EPISODE_METRICS, *LOSS_METRICS, *RUN_METRICS}  # what the check of a metric's name goes by
    assert {name.removeprefix("eval/") for name in read_trials(out)[0].metrics} <= known

    status, output = huddle("sweep sweep.yaml algo.lr=0.5 --out out", tmp_path, **server.variables)
    assert status == 2 and "algo.lr: was not set, is now 0.5" in output


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """One sweep, offline, in which much goes wrong. A trial at a time, so that hyperband's order is known."""
    folder = tmp_path_factory.mktemp("troubled")
    games = [
        {"pay": 5},
        {"pay": 1},
        {"pay": 9, "fault": "raises"},
        {"pay": 6, "fault": "dies", "scar": str(folder / "scar")},
        {"pay": 7},
        {"pay": 8},
    ]
    hyperband = {"type": "hyperband", "min_iter": 2, "eta": 3}
    lay_out(folder, project="tests", early_terminate=hyperband, parameters={"env": {"values": games}})
    status, output = huddle("sweep sweep.yaml --out out --parallel 1", folder, WANDB_API_KEY=KEY)
    return folder, status, output, read_trials(folder / "out")


def test_a_failed_trial_stops_no_other_and_shows_in_the_exit_status(troubled):
    _, status, output, trials = troubled
    assert [trial.state for trial in trials] == ["finished", "stopped", "failed", *["finished"] * 3], output
    assert status == 1 and "failed:\n  002: ZeroDivisionError: the dial is broken" in output


def test_a_trial_whose_process_died_is_started_again(troubled):
    folder = troubled[0]
    assert (folder / "scar").exists() and steps_in(folder / "out/trials/003") == every_step(5)


def test_hyperband_stops_a_poor_trial_at_its_band_with_a_checkpoint(troubled):
    run = troubled[0] / "out/trials/001"
    assert steps_in(run) == every_step(2) and RunFolder.open(run).checkpoints.load().step == 2 * ITERATION


def test_offline_runs_have_every_row_and_no_key(troubled):
    folder = troubled[0]
    for name in ("000", "001", "003", "004", "005"):
        run, rows, exit_code = offline_runs(folder / "out/trials" / name)[-1]
        assert [row["env_steps"] for row in rows] == steps_in(folder / "out/trials" / name)
        assert (run.run_group, exit_code) == ("out", 0)
    assert not files_holding(KEY, folder)


def test_training_does_not_wait_for_a_server_that_cannot_be_reached(tmp_path):
    """The client never connects, so every row was made without it."""
    lay_out(tmp_path, project="tests", parameters={"seed": {"value": 1}})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        variables = {"WANDB_MODE": "online", "WANDB_API_KEY": KEY, "WANDB_BASE_URL": url}
        status, output = huddle("sweep sweep.yaml --out out", tmp_path, **variables)
    assert status == 0 and "Trial 000: W&B could not be reached" in output, output
    ((_, rows, exit_code),) = offline_runs(tmp_path / "out/trials/000")
    assert [row["env_steps"] for row in rows] == every_step(5) and exit_code == 0
    assert not files_holding(KEY, tmp_path)
