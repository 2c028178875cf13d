"""The client's answers to a dashboard that is absent, foreign, old or failing, played by a small server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import ray
from typer.testing import CliRunner

from huddle.cli.main import app
from huddle.cluster.doctor import judge_survey
from huddle.cluster.jobs import client
from huddle.experiment.local_ray import quiet_environment

NO_AGENT = "Traceback (most recent call last):\n  File job_head.py\nRuntimeError: No available agent"


class Dashboard(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(*self.server.pages.get(self.path, (200, "")))

    def do_POST(self):
        self.server.submissions.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        job_id = self.server.submissions[-1]["submission_id"]
        accepted = 200, {"job_id": job_id, "submission_id": job_id}
        self.send(*(self.server.refusals.pop(0) if self.server.refusals else accepted))

    def send(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def dashboard(monkeypatch):
    monkeypatch.setattr(client, "RETRY_PAUSES", (0, 0, 0))
    with quiet_environment(), ThreadingHTTPServer(("127.0.0.1", 0), Dashboard) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.submissions, server.refusals = [], []
        server.pages = {
            "/api/authentication_mode": (200, {"authentication_mode": "token"}),
            "/api/version": (200, {"ray_version": ray.__version__}),
            "/api/jobs/": (200, []),
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def submit(url):
    return CliRunner().invoke(app, ["submit", "--address", url, "--", "resume", "s3://bucket/run"])


def test_a_failing_server_is_retried_with_one_id(dashboard):
    dashboard.refusals = [(500, NO_AGENT)] * 2
    result = submit(dashboard.url)
    assert result.exit_code == 0, result.output
    [job_id] = {request["submission_id"] for request in dashboard.submissions}
    assert len(dashboard.submissions) == 3
    assert f"Submitted job {job_id}" in result.output


def test_retries_end_in_one_line(dashboard):
    dashboard.refusals = [(500, NO_AGENT)] * 20
    result = submit(dashboard.url)
    assert (result.exit_code, len(dashboard.submissions)) == (1, 4)
    assert result.stderr.splitlines() == [
        f"Error: The cluster at {dashboard.url} answered HTTP 500: RuntimeError: No available agent"
    ]


def test_a_job_whose_answer_was_lost_is_not_sent_again(dashboard):
    dashboard.refusals = [(502, "Bad Gateway"), (500, "ValueError: Job with submission_id x already exists.")]
    assert submit(dashboard.url).exit_code == 0
    assert len(dashboard.submissions) == 2


def test_the_option_wins_over_rays_variables(dashboard, monkeypatch):
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
        with monkeypatch.context() as patch:
            patch.setenv(name, "http://127.0.0.1:9")
            assert submit(dashboard.url.removeprefix("http://") + "/").exit_code == 0


@pytest.mark.parametrize(
    ("pages", "message"),
    [
        ({"/api/authentication_mode": (404, "<html>")}, "Unreachable: the server at"),
        ({"/api/version": (200, {"ray_version": "2.40.0"})}, "Version mismatch"),
        (
            {
                "/api/authentication_mode": (200, {"authentication_mode": "disabled"}),
                "/api/version": (401, ""),
            },
            "has token authentication off",
        ),
    ],
)
def test_an_unfit_server_gets_nothing(dashboard, pages, message):
    dashboard.pages |= pages
    refused = submit(dashboard.url)
    assert (refused.exit_code, dashboard.submissions) == (2, [])
    assert message in refused.stderr
    diagnosis = CliRunner().invoke(app, ["doctor", "--address", dashboard.url])
    assert diagnosis.exit_code == 1
    assert message in diagnosis.stdout


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("http://127.0.0.1:9", "Unreachable: no dashboard answers"),
        ("ray://127.0.0.1:10001", "must be the URL of the cluster's dashboard"),
        ("http://127.0.0.1:port", "must be the URL of the cluster's dashboard"),
    ],
)
def test_bad_addresses(address, message):
    result = submit(address)
    assert result.exit_code == 2
    assert message in result.stderr


def test_doctor_names_each_nodes_fault():
    def node(name, **changes):
        sound = {"versions": {"torch": "2.13.0+cpu"}, "missing": {}, "wandb_key": True, "no_cuda": False}
        return {"name": name, "resources": name, "head": name == "head", **sound, **changes}

    nodes = [
        node("a", versions={"torch": "2.13.0+cu130"}, no_cuda=True),
        node("head"),
        node("b", versions={"torch": "2.11.0"}, wandb_key=False),
        {"name": "c", "error": "no answer"},
    ]
    answer = {"nodes": nodes, "storage": {"/shared": {"b": "it does not see a file"}}}
    failures = [text for level, text in judge_survey(answer, needs_wandb=True) if level == "FAIL"]
    starts = [
        "c cannot run",
        "No CUDA: a",
        "Version mismatch: b",
        "Storage not shared: b",
        "No W&B key on b.",
    ]
    assert [text[: len(start)] for text, start in zip(failures, starts, strict=True)] == starts
    assert list(judge_survey(answer, needs_wandb=False))[-1].level == "note"


def test_doctor_on_this_machine():
    assert CliRunner().invoke(app, ["doctor"]).exit_code == 0
    result = CliRunner().invoke(app, ["doctor", "--package", "no_such_game"])
    assert result.exit_code == 1
    assert "Missing package: this machine cannot import no_such_game" in result.stdout
