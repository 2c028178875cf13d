"""Jobs on a real cluster of three nodes: placement, fetching, secrets, and every kind of loss."""

import json
import os
import re
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest

from huddle.experiment.errors import InputError
from huddle.experiment.run_folder import RunFolder
from huddle.rl import evaluate, train

BATCH = 16 * 32
GAME = ["env.name=games/corridor.py:parallel_env", "model.name=commnet", "algo.games=16", "algo.rollout=32"]
ENOUGH_STEPS = 40 * BATCH
RUNNER, LEARNER = "TeamRunner", "_WrappedExecutable"  # the actors' classes; RLlib wraps the learner's


@pytest.fixture
def laptop(tmp_path, cluster):
    """A user's folder, with a game that Git ignores and a key beside it."""
    folder = tmp_path / "laptop"
    (folder / "games").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[2] / "examples/own_game.py", folder / "games/corridor.py")
    (folder / ".gitignore").write_text("games/\n")
    (folder / ".env").write_text(f"WANDB_API_KEY={cluster.wandb_key}\n")
    return folder


def until(condition):
    deadline = time.monotonic() + 400
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return value


def job_id_in(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return re.search(r"Submitted job (\S+)\.", result.stdout)[1]


class WatchedJob:
    def __init__(self, cluster, laptop, out, *overrides):
        self.cluster, self.out = cluster, out
        self.words = ["train", *GAME, "checkpoint.every_seconds=0", "evaluation.episodes=0", *overrides]
        self.id = job_id_in(cluster.huddle("submit", "--", *self.words, "--out", out, cwd=laptop))

    def info(self):
        return json.loads(self.cluster.get(f"/api/jobs/{self.id}"))

    def log(self):
        return json.loads(self.cluster.get(f"/api/jobs/{self.id}/logs"))["logs"]

    def rows(self):
        return RunFolder(self.out).metrics.read()

    def goes_on(self):
        """Wait for three more iterations, and return the rows that were there before."""
        before = self.rows()

        def advanced():
            assert self.info()["status"] in ("PENDING", "RUNNING"), self.log()
            return len(self.rows()) >= len(before) + 3

        until(advanced)
        return before

    def logs(self, pattern):
        until(lambda: re.search(pattern, self.log()) or self.info()["end_time"])
        assert re.search(pattern, self.log()), self.log()

    def ends(self):
        until(lambda: self.info()["end_time"])
        return self.info()["status"]


def test_a_users_game_trains_on_the_right_nodes_and_comes_home(cluster, laptop, tmp_path):
    out = tmp_path / "shared" / "it's a $(run)"
    words = [
        "train",
        *GAME,
        f"steps={ENOUGH_STEPS}",
        "resources.runners=2",
        "wandb.project=toys",
        "--out",
        out,
    ]
    submitted = cluster.huddle("submit", "--wait", "--", *words, cwd=laptop)
    job_id = job_id_in(submitted)
    assert f"Trained for {ENOUGH_STEPS:,} env steps" in submitted.stdout

    assert [actor["node_id"] for actor in cluster.actors(RUNNER, "DEAD")] == [cluster.runner_node.node_id] * 2
    assert [actor["node_id"] for actor in cluster.actors(LEARNER, "DEAD")] == [cluster.learner_node.node_id]
    [listed] = json.loads(cluster.huddle("jobs list", "--json").stdout)
    assert (listed["id"], listed["status"], listed["out"]) == (job_id, "succeeded", str(out))

    assert cluster.huddle("jobs fetch", job_id, "--out", "home", cwd=laptop).returncode == 0
    assert not list(cluster.folder.rglob("huddle-fetch-*"))
    shutil.move(out, tmp_path / "unseen")
    shutil.rmtree(laptop / "games")
    assert evaluate(laptop / "home", episodes=200)["metrics"]["success_rate"]["mean"] > 0.9

    pages = ["/api/jobs/", f"/api/jobs/{job_id}/logs"]
    pages += [f"/api/v0/{kind}?detail=1" for kind in ("actors", "tasks", "runtime_envs", "jobs", "workers")]
    texts = {page: cluster.get(page).encode() for page in pages} | {"output": submitted.stdout.encode()}
    files = [file for root in (cluster.folder, laptop / "home") for file in root.rglob("*") if file.is_file()]
    texts |= {file: file.read_bytes() for file in files if file != cluster.folder / "token"}
    texts |= {p.pid: repr(p.info["cmdline"]).encode() for p in psutil.process_iter(["cmdline"])}
    assert any(file.suffix == ".wandb" for file in files)
    assert any(file.name == "corridor.py" and cluster.folder in file.parents for file in files)
    secrets = cluster.wandb_key.encode(), cluster.token.encode()
    assert [place for place, text in texts.items() if any(secret in text for secret in secrets)] == []


def test_an_impossible_request_is_refused_with_what_there_is(cluster, laptop, tmp_path):
    words = ["train", *GAME, "resources.runners=8", "resources.gpus_per_learner=1", "--out", tmp_path / "run"]
    result = cluster.huddle("submit", "--wait", "--", *words, cwd=laptop)
    assert result.returncode == 2
    assert re.search("(?s)1 learners of 1 GPU.*room for 0.*8 runners.*room for 2.*2 of 2 CPU", result.stdout)
    assert not (tmp_path / "run").exists()


def test_doctor_tells_the_faults_apart(cluster, tmp_path):
    assert "FAIL  Wrong token" in cluster.huddle("doctor", RAY_AUTH_TOKEN="0" * 64).stdout
    assert "FAIL  No token" in cluster.huddle("doctor", RAY_AUTH_TOKEN_PATH="").stdout
    (tmp_path / "file").touch()
    options = ["--package", "no_such_game", "--storage", tmp_path, "--storage", tmp_path / "file", "--wandb"]
    result = cluster.huddle("doctor", *options)
    assert result.returncode == 1
    assert result.stdout.count("FAIL  Missing package") == 3
    assert f"ok    Every node reads and writes {tmp_path}\n" in result.stdout
    assert "ok    A W&B key is in place" in result.stdout
    assert "FAIL  Storage not shared: the head cannot use" in result.stdout


@pytest.mark.slow
def test_one_run_outlives_every_loss(cluster, laptop, tmp_path, monkeypatch):
    out = tmp_path / "run"
    calm = "algo.lr=1e-3"  # the run's length depends on timing, and a higher rate unlearns a solved game
    endless = ("steps=1e7", calm)
    spare = cluster.add_runner_node(cpus=1)
    job = WatchedJob(cluster, laptop, out, *endless, "resources.runners=3")
    job.goes_on()
    twice = cluster.huddle("submit", "--", *job.words, "--out", out, cwd=laptop)
    assert (twice.returncode, "is still writing" in twice.stderr) == (2, True)

    os.kill(cluster.actors(RUNNER)[0]["pid"], signal.SIGKILL)
    job.logs("(?s)was lost; 2 of 3.*is back; 3 of 3")
    cluster.kill_node(spare)
    job.logs("(?s)is back.*was lost; 2 of 3")
    job.goes_on()
    spare = cluster.add_runner_node(cpus=1)
    job.logs("(?s)is back.*is back; 3 of 3")
    kept = [job.rows()]

    os.kill(cluster.actors(LEARNER)[0]["pid"], signal.SIGKILL)
    job.logs("A learner was lost")
    job.goes_on()
    kept.append(job.rows())
    os.kill(int(job.info()["driver_info"]["pid"]), signal.SIGKILL)
    assert job.ends() == "FAILED"

    # Submitted again, the run carries on. With no periodic checkpoint, only the stop can save it.
    job = WatchedJob(cluster, laptop, out, *endless, "resources.runners=1", "checkpoint.every_seconds=1e6")
    job.goes_on()
    assert cluster.huddle("jobs stop", job.id).returncode == 0
    assert job.ends() == "STOPPED"
    stopped_at = job.rows()[-1]["env_steps"]
    assert RunFolder(out).checkpoints.load().step == stopped_at

    monkeypatch.chdir(laptop)
    with pytest.raises(InputError, match="holds a different run: seed is 0 there and 1 here"):
        train(None, [*GAME, calm, "seed=1"], out=out, carry_on=True)
    rest = [calm, f"steps={stopped_at + ENOUGH_STEPS}", "resources.runners=0", "evaluation.episodes=200"]
    run = train(None, [*GAME, *rest], out=out, carry_on=True)
    assert run.evaluation["metrics"]["success_rate"]["mean"] > 0.9
    rows = job.rows()
    assert [row["env_steps"] for row in rows] == list(range(BATCH, run.env_steps + 1, BATCH))
    for before_loss in kept:  # each iteration was saved, so only the last may have been played again
        assert rows[: len(before_loss) - 1] == before_loss[:-1]
    cluster.kill_node(spare)


@pytest.mark.slow
def test_a_run_without_a_runner_fails_instead_of_idling(cluster, laptop, tmp_path):
    never = [
        "resources.autoscaling=true",
        "resources.runner_resources={absent: 1}",
        "resources.wait_seconds=10",
    ]
    job = WatchedJob(cluster, laptop, tmp_path / "run", *never)
    assert job.ends() == "FAILED"
    assert "No runner has been healthy" in job.log()
