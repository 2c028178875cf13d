"""Ray for one run: the user's own, the cluster's, or a private instance that is quiet and closed.

Ray has no switches for some of this, so a few of its internals are replaced while it starts. If one of them
is renamed, the start fails rather than opens up. tests/experiment/test_local_ray.py watches the connections.
"""

import logging
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Literal
from unittest.mock import patch

from .config import ResourcesConfig
from .errors import InputError, RunError
from .interrupts import keep_signal_handlers
from .rendezvous import FOLDER_VARIABLE

LOOPBACK_DEVICE = "lo" if sys.platform == "linux" else "lo0"
MAX_TEMP_ROOT_LENGTH = 20  # Ray's socket paths, which begin with it, may have 103 bytes at most

QUIET_VARIABLES = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this is what keeps every listener on loopback
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "none",  # no URL, so the "statistics are off" report opens no socket
    "GLOO_SOCKET_IFNAME": LOOPBACK_DEVICE,
    "NCCL_SOCKET_IFNAME": LOOPBACK_DEVICE,
    "RAY_worker_niceness": "0",  # at Ray's default of 15, any busy program starves the workers
    "RAY_AUTH_TOKEN": None,
    "RAY_ADDRESS": None,
    "RAY_API_SERVER_ADDRESS": None,
    "RAY_REDIS_ADDRESS": None,
}
PRIVATE_VARIABLES = {
    "RAY_process_group_cleanup_enabled": "0",  # workers stay in the janitor's process group
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
}

# Waits until the driver dies. Then a child leaves the process group, kills it and removes the folder.
JANITOR = """
import os, shutil, signal, sys, time
sys.stdin.read()
group = os.getpgrp()
if os.fork() == 0:
    os.setsid()
    try:
        os.killpg(group, signal.SIGKILL)
    finally:
        time.sleep(0.3)
        shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


def cluster_is_given() -> bool:
    """Whether `ray_session` would use a Ray that exists already. Does not import Ray."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        return True
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ or os.environ.get("RAY_ADDRESS", "") not in (
        "",
        "local",
    )


@contextmanager
def ray_session(
    resources: ResourcesConfig | None = None,
) -> Iterator[Literal["existing", "cluster", "private"]]:
    """Ray is initialised within the block, and afterwards is as it was before. Yields which Ray it is."""
    import ray

    if ray.is_initialized():
        yield "existing"
        return
    with ExitStack() as stack:
        set_by_ray = {"PYTHONBREAKPOINT": os.environ.get("PYTHONBREAKPOINT")}
        stack.enter_context(environment(set_by_ray))
        attach = cluster_is_given()
        if not attach:
            folder = stack.enter_context(quiet_environment(private_home=False))
            stack.enter_context(environment({FOLDER_VARIABLE: str(folder)}))
            group = stack.enter_context(_janitor(folder))
            start = partial(_start_private, folder, group, resources.cpus if resources else None)
        else:
            start = _attach
        stack.callback(ray.shutdown)
        with keep_signal_handlers():
            start()
        yield "cluster" if attach else "private"


@contextmanager
def quiet_environment(*, private_home: bool = True) -> Iterator[Path]:
    """Any Ray started within the block, here or in a child, stays on loopback and has a token of its own.

    Yields a private folder, removed afterwards, with the token and Ray's files. It is also HOME, because
    a head with a dashboard asks cloud metadata addresses where it is unless HOME has a bootstrap file.
    """
    from ray._private import ray_constants

    root = tempfile.gettempdir()
    folder = Path(
        tempfile.mkdtemp(prefix="huddle-", dir=root if len(root) <= MAX_TEMP_ROOT_LENGTH else "/tmp")
    )
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        (folder / "token").touch(mode=0o600)
        (folder / "token").write_text(secrets.token_hex(32))
        variables = {
            **QUIET_VARIABLES,
            "RAY_AUTH_TOKEN_PATH": str(folder / "token"),
            "RAY_TMPDIR": str(folder),
        }
        if private_home:
            (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
            cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
            variables |= {"HOME": str(folder), "XDG_CACHE_HOME": cache}
        stack.callback(_reread_token)
        stack.enter_context(environment(variables))
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))  # read at import
        _reread_token()
        yield folder


def _start_private(folder: Path, process_group: int, cpus: int | None) -> None:
    import ray
    from ray._private import services
    from ray._private.node import Node

    # In a group of their own, Ray's processes outlive a signal to the driver's group until it has saved.
    spawn = partial(services.ConsolePopen, process_group=process_group)
    with (
        environment(PRIVATE_VARIABLES),
        patch.object(services, "ConsolePopen", spawn),
        patch.object(Node, "start_api_server"),  # the process that asks for cloud metadata, dashboard or not
        patch.object(Node, "start_monitor"),  # one node needs no autoscaler
        patch.object(Node, "start_log_monitor"),
        patch.object(Node, "start_reaper_process"),  # it would move the driver out of the terminal's group
    ):
        try:
            ray.init(
                address="local",
                num_cpus=cpus,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _temp_dir=str(folder / "ray"),
            )
        except Exception as error:  # Ray gives these failures no class of their own
            if not re.search("timed out|failed to start GCS", str(error), re.IGNORECASE):
                raise
            raise RunError(
                "Ray did not start in time, as happens on a very busy machine. Try again, or train without "
                f"Ray with resources.runners=0 resources.learners=0. Ray said: {error}"
            ) from None


def _attach() -> None:
    import ray
    from ray.exceptions import AuthenticationError

    address = os.environ.get("RAY_ADDRESS") or "auto"
    advice = "Unset RAY_ADDRESS to train on this machine, or send a job with `huddle submit`."
    if "://" in address:
        raise InputError(
            f"RAY_ADDRESS is {address}, but only a head's HOST:PORT can be attached to. {advice}"
        )
    try:
        if address != "auto":  # Ray itself would keep trying for minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except AuthenticationError as error:
        raise InputError(f"The Ray cluster at {address} needs its token: {error}") from None
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(f"Cannot attach to the Ray cluster at {address} ({error}). {advice}") from None


@contextmanager
def _janitor(folder: Path) -> Iterator[int]:
    """Yield a process group that is killed when the block ends, or when this process dies in any way."""
    command = [sys.executable, "-I", "-S", "-c", JANITOR, str(folder)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, process_group=0
    ) as janitor:
        try:
            yield janitor.pid
        finally:
            with suppress(ProcessLookupError):
                os.killpg(janitor.pid, signal.SIGKILL)


def _reread_token() -> None:
    """Ray reads the auth mode and the token once in a process, unless told to forget them."""
    from ray._raylet import AuthenticationTokenLoader, Config  # pyright: ignore[reportAttributeAccessIssue]

    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def environment(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Set these variables, or unset those that are None, and restore them afterwards."""

    def apply(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in variables}
    apply(variables)
    try:
        yield
    finally:
        apply(before)
