"""A submitted sweep on three nodes."""

import pytest
from sweep_support import files_holding, lay_out, offline_runs

from huddle.cluster.sweeps.folder import read_trials

AWS_CANARY = "aws-canary-0123456789"


@pytest.mark.slow
def test_a_trial_gets_its_runner_and_learner_and_no_key_shows(tmp_path, monkeypatch, request):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", AWS_CANARY)  # on every node; Tune would publish it
    cluster = request.getfixturevalue("cluster")
    parameters = {"env.pay": {"value": 2}, "resources.runners": {"value": 1}}
    lay_out(tmp_path, project="tests", parameters=parameters)
    out = tmp_path / "out"
    job = cluster.huddle("submit", "--wait", "--", "sweep", "sweep.yaml", "--out", out, cwd=tmp_path)
    assert job.returncode == 0, job.stdout + job.stderr

    assert [trial.score("return_per_agent") for trial in read_trials(out)] == [2]
    assert [exit_code for _, _, exit_code in offline_runs(out / "trials/000")] == [0]
    pages = [cluster.get(f"/api/v0/{kind}?detail=1") for kind in ("actors", "tasks", "runtime_envs", "jobs")]
    assert "TeamRunner" in pages[0] and "RAY_CHDIR_TO_TRIAL_DIR" in pages[0]
    for secret in (cluster.wandb_key, AWS_CANARY):
        assert not any(secret in text for text in [*pages, job.stdout, job.stderr])
        assert not files_holding(secret, tmp_path) + files_holding(secret, cluster.folder)
