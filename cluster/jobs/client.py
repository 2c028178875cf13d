"""Ray's Jobs client, with time-outs, bounded retries and errors that name their cause."""

import asyncio
import json
import logging
import os
import secrets
import shlex
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import patch
from urllib.parse import quote, urlsplit

import aiohttp
import ray
import requests
from ray._private.ray_constants import WORKER_PROCESS_SETUP_HOOK_ENV_VAR
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from ...experiment.errors import InputError, RunError, unknown_name
from . import on_node
from .bundle import Bundle
from .on_node import ANSWER
from .planning import Job
from .secrets import token_file

TIMEOUT = (5, 120)  # seconds to connect, and to wait for an answer
RETRY_PAUSES = (0.5, 1, 2, 4)  # a head that has just started answers 500 until its job agent is up
STOP_GRACE_SECONDS = 120  # from SIGTERM to the kill; Ray's own 3 s are too few for a checkpoint
HELPER_SECONDS = 300


class Unreachable(InputError):
    """No Ray dashboard answers at the address."""


class NoToken(InputError):
    """The cluster wants a token, and this machine has none."""


class WrongToken(InputError):
    """The cluster refuses this machine's token."""


class VersionMismatch(InputError):
    """The cluster's Ray is not the one that this Huddle runs on."""


class Cluster(JobSubmissionClient):
    """A connection to the dashboard of a Ray cluster. Raises one of the errors above if there is none."""

    def __init__(self, address: str) -> None:
        self.address = _dashboard_url(address)
        for name in ("ray", "ray.dashboard.modules.dashboard_sdk", "ray.dashboard.modules.job.sdk"):
            logging.getLogger(name).setLevel(logging.ERROR)
        wants_token = _wants_token(self.address)
        try:
            # Ray would let this variable win over the address that it is given.
            with patch.dict(os.environ, RAY_API_SERVER_ADDRESS=self.address):
                super().__init__(self.address)
        except AuthenticationError as error:
            raise self._token_error(error, wants_token) from None
        self.ray_version = str(self._server_ray_version)

    def check_version(self) -> None:
        if self.ray_version.split(".")[:2] != ray.__version__.split(".")[:2]:
            raise VersionMismatch(
                f"Version mismatch: the cluster at {self.address} runs Ray {self.ray_version}, but this "
                f"Huddle runs on Ray {ray.__version__}. Start the cluster from Huddle's images."
            )

    def submit(self, job: Job) -> str:
        """Send a job, and return its id."""
        for other in self.jobs():
            if not other.status.is_terminal() and (other.metadata or {}).get("out") == job.out:
                raise InputError(
                    f"Job {other.submission_id} is still writing to {job.out}. Follow it with "
                    "`huddle jobs logs --follow`, stop it with `huddle jobs stop`, or choose another --out."
                )
        words = ["huddle.cli", *job.command.words()]
        return self._start(job.command.name, words, job.bundle, {"command": job.typed, "out": job.out})

    def jobs(self) -> list[JobDetails]:
        """The jobs that `huddle submit` has sent, oldest first."""
        own = [job for job in self.list_jobs() if job.submission_id and "command" in (job.metadata or {})]
        return sorted(own, key=lambda job: job.start_time or 0)

    def job(self, job_id: str) -> JobDetails:
        known = {job.submission_id: job for job in self.list_jobs() if job.submission_id}
        if job_id not in known:
            raise unknown_name("job", job_id, [str(job.submission_id) for job in self.jobs()[-10:]])
        return known[job_id]

    def follow(self, job_id: str, write: Callable[[str], object]) -> JobDetails:
        """Pass the job's log to `write` until the job ends."""

        async def relay() -> None:
            async for text in self.tail_job_logs(job_id):
                write(text)

        try:
            asyncio.run(relay())
            return self.wait(job_id)
        except (aiohttp.ClientError, RuntimeError):
            raise RunError(
                f"Lost the connection to {self.address} while following {job_id}. If the head has died, "
                "submit the same command again once it is back: the run carries on from its last checkpoint."
            ) from None

    def wait(self, job_id: str, seconds: float = float("inf")) -> JobDetails:
        deadline = time.monotonic() + seconds
        while not (job := self.get_job_info(job_id)).status.is_terminal():
            if time.monotonic() > deadline:
                raise RunError(f"Job {job_id} is still {job.status.value.lower()} after {seconds:.0f} s.")
            time.sleep(0.25)
        return job

    def stop(self, job_id: str) -> JobDetails:
        """Ask a job to save and stop, and wait until it has."""
        if not self.job(job_id).status.is_terminal():
            self.stop_job(job_id)
        return self.wait(job_id, STOP_GRACE_SECONDS + 30)

    def start_helper(self, module: str, request: Mapping[str, Any]) -> str:
        """Run one of Huddle's modules on the head, as a job of its own."""
        return self._start(module.rpartition(".")[2], [module, json.dumps(request)], Bundle(), {})

    def answer_of(self, job_id: str, seconds: float = HELPER_SECONDS) -> Any:
        """Wait for the line in which a helper job answers."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            job, log = self.get_job_info(job_id), self.get_job_logs(job_id)
            for line in log.splitlines(keepends=True):
                if line.startswith(ANSWER) and line.endswith("\n"):
                    return json.loads(line.removeprefix(ANSWER))
            if job.status.is_terminal():
                last = (log.strip() or job.message or "no log").splitlines()[-1]
                raise RunError(f"Job {job_id} failed on the cluster's head: {last}")
            time.sleep(0.25)
        self.stop_job(job_id)
        raise RunError(f"Job {job_id} gave no answer in {seconds:.0f} s.")

    def download_log_file(self, node_id: str, name: str, target: Path) -> None:
        query = f"node_id={node_id}&filename={quote(name)}&lines=-1&timeout={24 * 3600}"
        with self._do_request("GET", f"/api/v0/logs/file?{query}", stream=True) as response:
            if not response.ok:
                self._raise_error(response)
            try:
                with target.open("wb") as file:
                    file.writelines(response.iter_content(1 << 20))
            except requests.RequestException:
                raise RunError(f"The download from {self.address} broke off. Try again.") from None

    def _start(self, kind: str, words: Sequence[str], bundle: Bundle, metadata: dict[str, str]) -> str:
        self.check_version()
        job_id = f"{kind}-{secrets.token_hex(4)}"
        variables = {
            "RAY_JOB_STOP_WAIT_TIME_S": str(STOP_GRACE_SECONDS),
            WORKER_PROCESS_SETUP_HOOK_ENV_VAR: f"{on_node.__name__}.enter_job",
        }
        with tempfile.TemporaryDirectory(prefix="huddle-job-") as folder:
            package = bundle.stage(Path(folder))
            try:
                self.submit_job(
                    entrypoint=f"exec python3 -m {shlex.join(words)}",
                    submission_id=job_id,
                    runtime_env={"py_modules": [str(package)], "env_vars": variables},
                    metadata=metadata,
                )
            except RunError as error:  # a try that seemed to fail may have created the job
                if "already exists" not in str(error):
                    raise
        return job_id

    def _do_request(self, method: str, endpoint: str, **options: Any) -> requests.Response:
        for pause in RETRY_PAUSES:
            try:
                response = super()._do_request(method, endpoint, timeout=TIMEOUT, **options)
                if response.status_code < 500 or "already exists" in response.text:
                    return response
            except requests.RequestException:
                pass
            time.sleep(pause)
        try:
            response = super()._do_request(method, endpoint, timeout=TIMEOUT, **options)
        except requests.RequestException as error:
            raise RunError(
                f"The cluster at {self.address} has stopped answering ({type(error).__name__})."
            ) from None
        if response.status_code >= 500:
            self._raise_error(response)
        return response

    def _raise_error(self, r: requests.Response) -> NoReturn:
        reason = (r.text.strip() or r.reason).splitlines()[-1][:300]  # the end of the server's traceback
        raise RunError(f"The cluster at {self.address} answered HTTP {r.status_code}: {reason}")

    def _token_error(self, error: AuthenticationError, wants_token: bool) -> InputError:
        if not wants_token:
            return InputError(
                f"The cluster at {self.address} has token authentication off, so anybody who reaches it can "
                "run code there. Turn it on, or accept that by setting RAY_AUTH_MODE=disabled here too."
            )
        source = "RAY_AUTH_TOKEN" if os.environ.get("RAY_AUTH_TOKEN") else str(token_file())
        if "Authentication failed" in str(error):
            return WrongToken(f"Wrong token: the cluster at {self.address} refuses the one in {source}.")
        if os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled":
            return NoToken(f"No token is sent to the cluster at {self.address}: unset RAY_AUTH_MODE.")
        return NoToken(
            f"No token: the cluster at {self.address} needs one. Copy the cluster's token to {source}, "
            "or name its file in RAY_AUTH_TOKEN_PATH."
        )


def exit_status(job: JobDetails) -> int:
    """0 for a job that succeeded, 2 for one that was refused as bad input, else 1."""
    return 0 if job.status == JobStatus.SUCCEEDED else 2 if job.driver_exit_code == 2 else 1


def _dashboard_url(address: str) -> str:
    url = (address if "://" in address else f"http://{address}").rstrip("/")
    try:
        parts = urlsplit(url)
        valid = (
            parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
        )
    except ValueError:
        valid = False
    if not valid:
        raise InputError(
            "--address must be the URL of the cluster's dashboard, such as http://127.0.0.1:8265."
        )
    return url


def _wants_token(url: str) -> bool:
    """Ask the one page that needs no token."""
    advice = "The address is the head's dashboard (port 8265 by default), often through a forwarded port."
    try:
        response = requests.get(f"{url}/api/authentication_mode", timeout=(TIMEOUT[0], 15))
    except requests.RequestException as error:
        raise Unreachable(
            f"Unreachable: no dashboard answers at {url} ({type(error).__name__}). {advice}"
        ) from None
    try:
        return response.json()["authentication_mode"] != "disabled"
    except (ValueError, KeyError, TypeError):
        raise Unreachable(
            f"Unreachable: the server at {url} (HTTP {response.status_code}) is not the dashboard of "
            f"Ray {ray.__version__}. {advice}"
        ) from None
