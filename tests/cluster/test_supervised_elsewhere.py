"""Supervised runs in sweeps and jobs."""

from pathlib import Path

import pytest

from huddle import supervised
from huddle.cluster.jobs.planning import Command, plan_job
from huddle.cluster.sweeps.plan import load_sweep
from huddle.cluster.sweeps.run import run_sweep
from huddle.experiment.errors import InputError
from huddle.experiment.run_folder import RunFolder
from huddle.rl.nodes import LEARNER_NODE
from huddle.supervised.cloning import record_function

CLONE = ["clone", "data=demos/goals.npz", "samples=2048", "optim.batch=64"]
SWEEP = {
    "method": "grid",
    "command": ["huddle", "train", *CLONE, "${args}"],
    "parameters": {"optim.lr": {"values": [1e-6, 1e-2]}},
}


@pytest.fixture(autouse=True)
def recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    game = {"env": {"name": "two_goals", "max_steps": 4}}
    record_function(
        lambda _, infos: {a: i["task"] for a, i in infos.items()}, game, "demos/goals.npz", episodes=40
    )


def uploads(name, source, *overrides):
    return set(plan_job(Command(name, source, overrides, {"--out": "/shared/run"})).bundle.files)


def test_relative_data_travels_with_a_job_and_absolute_data_is_the_clusters():
    assert "demos/goals.npz" in uploads("train", *CLONE)
    assert uploads("resume", "/shared/run", "data=demos") == {"demos/goals.npz"}
    assert uploads("train", "clone", "data=/shared/goals.npz") == {"huddle-job.yaml"}
    Path("sweep.yaml").write_text(str(SWEEP))
    assert uploads("sweep", "sweep.yaml") == {"sweep.yaml", "demos/goals.npz"}
    for data, message in {"demos/goal.npz": "Did you mean", "~/goals.npz": "another home folder"}.items():
        with pytest.raises(InputError, match=message):
            uploads("train", "clone", f"data={data}")


def test_a_sweep_checks_its_data_and_warns_against_choosing_on_test_data(caplog):
    before = load_sweep(SWEEP | {"metric": {"name": "nll", "goal": "minimize"}}).definition()
    assert "name validation/nll" in caplog.text
    with pytest.raises(InputError, match=r"(?s)takes no resources.learners.*no file or folder"):
        load_sweep(SWEEP, ["resources.learners=2", "data=lost.npz"])
    Path("demos/goals.npz").write_bytes(b"other")
    assert load_sweep(SWEEP).definition() != before


@pytest.mark.slow
def test_a_sweep_ranks_by_the_lowest_validation_figure():
    result = run_sweep(SWEEP, out="out", parallel=1)
    assert (result.metric, result.sign, result.failed) == ("validation/nll", -1, [])
    assert [setting.parameters["optim.lr"] for setting in result.settings] == [1e-2, 1e-6]
    assert supervised.train(result.best_config).validation["nll"] == pytest.approx(
        result.settings[0].mean, rel=0.01
    )


@pytest.mark.slow
def test_a_job_trains_on_two_nodes_as_one_process_would(cluster, tmp_path):
    cluster._add(num_cpus=1, resources={LEARNER_NODE: 1})
    command = ["train", *CLONE, "resources.learners=2", "--out", tmp_path / "job"]
    result = cluster.huddle("submit", "--wait", "--", *command, cwd=tmp_path, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert len({actor["node_id"] for actor in cluster.actors("RayTrainWorker", "DEAD")}) == 2
    assert RunFolder.open("job").read_config()["data"] == "demos/goals.npz"
    alone = supervised.train(CLONE[0], [*CLONE[1:], "resources.learners=0"]).evaluation["metrics"]
    assert supervised.evaluate("job")["metrics"]["nll"] == pytest.approx(alone["nll"], rel=0.01)
