import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from huddle.experiment.errors import InputError
from huddle.experiment.local_ray import quiet_environment, ray_session

# A network with nothing but loopback, so that even a regression reaches no one.
OWN_NETWORK = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
OWN_NETWORK += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]

TWO_SESSIONS = """
import json, os, psutil, ray  # Ray first, as a user's script may have it
from ray._private.authentication.authentication_utils import is_token_auth_enabled
from huddle.experiment.local_ray import ray_session

before, seen = dict(os.environ), []
for _ in range(2):
    with ray_session() as kind, ray_session() as inner:
        token = os.environ["RAY_AUTH_TOKEN_PATH"]
        worker_home = ray.get(ray.remote(lambda: os.environ["HOME"]).remote())
        seen.append({"kinds": [kind, inner], "auth": is_token_auth_enabled(), "token": token,
                     "mode": os.stat(token).st_mode & 0o777, "home": worker_home})
changed = [name for name in {*before, *os.environ} if before.get(name) != os.environ.get(name)]
print(json.dumps({"sessions": seen, "changed": changed, "initialised": ray.is_initialized()}))
"""

ACTOR_THAT_OUTLIVES_SIGNALS = """
import os, sys, time, ray
from huddle.experiment.interrupts import catch_interrupts
from huddle.experiment.local_ray import ray_session

@ray.remote
class Learner:
    def weights(self):
        return "weights"

with catch_interrupts() as stop, ray_session():
    learner = Learner.remote()
    ray.get(learner.weights.remote())
    print(os.environ["RAY_TMPDIR"], flush=True)
    while not stop.requested:
        time.sleep(0.05)
    time.sleep(1)
    print(ray.get(learner.weights.remote(), timeout=30), flush=True)
    time.sleep(600)
"""

PRIVATE_THEN_ATTACHED = """
import os, sys, ray
from huddle.experiment.local_ray import ray_session

for address in ("", sys.argv[1]):
    os.environ["RAY_ADDRESS"] = address
    with ray_session() as kind:
        print(kind, "theirs" in ray.cluster_resources())
"""


def can_trace_in_own_network():
    tools = all(map(shutil.which, ["strace", "unshare", "ip"]))
    return tools and subprocess.run([*OWN_NETWORK, "strace", "true"], capture_output=True).returncode == 0


def test_the_private_ray_is_quiet_closed_and_tidy(tmp_path):
    if not can_trace_in_own_network():
        pytest.skip("needs strace and a network namespace")
    home, trace = tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    environment |= {"HOME": str(home), "RAY_AUTH_MODE": "disabled"}
    strace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=bind,connect,sendto,sendmmsg",
        "-s",
        "0",
        "-o",
        trace,
    ]
    command = [*OWN_NETWORK, *strace, sys.executable, "-c", TWO_SESSIONS]
    # strace ends only once every process that it follows has.
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
    assert (result.returncode, result.stderr) == (0, "")

    calls = [line for line in trace.read_text().splitlines() if "AF_INET" in line]
    assert any("connect(" in call for call in calls)
    assert [call for call in calls if not re.search(r'"(::ffff:)?127\.0\.0\.1"|"::1"', call)] == []
    assert [call for call in calls if "htons(53)" in call] == []

    report = json.loads(result.stdout)
    for session in report["sessions"]:
        assert not Path(session.pop("token")).parent.exists()
        assert session == {"kinds": ["private", "existing"], "auth": True, "mode": 0o600, "home": str(home)}
    assert (report["changed"], report["initialised"]) == ([], False)
    assert list(home.iterdir()) == []


def test_ray_outlives_signals_to_the_group_but_not_its_driver():
    command = [sys.executable, "-c", ACTOR_THAT_OUTLIVES_SIGNALS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as driver:
        try:
            folder = Path(driver.stdout.readline().strip())
            processes = psutil.Process(driver.pid).children(recursive=True)
            assert {"raylet", "gcs_server"} <= {process.name() for process in processes}
            os.killpg(driver.pid, signal.SIGINT)
            time.sleep(0.2)
            os.killpg(driver.pid, signal.SIGTERM)
            assert driver.stdout.readline() == "weights\n"
        finally:
            driver.kill()

    def leftovers():
        running = {
            process.pid for process in psutil.process_iter(["status"]) if process.info["status"] != "zombie"
        }
        return [process for process in processes if process.pid in running] + list(
            folder.parent.glob(folder.name)
        )

    deadline = time.monotonic() + 30
    while leftovers() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert leftovers() == []


def test_another_ray_is_used_only_when_asked_for_and_keeps_running():
    from ray.cluster_utils import Cluster

    with quiet_environment():
        cluster = Cluster(shutdown_at_exit=False)
        try:
            node = cluster.add_node(
                num_cpus=0, resources={"theirs": 1}, include_dashboard=False, no_monitor=True
            )
            command = [sys.executable, "-c", PRIVATE_THEN_ATTACHED, cluster.address]
            result = subprocess.run(command, capture_output=True, text=True, timeout=200)
            assert result.stdout.splitlines() == ["private False", "cluster True"], result.stderr
            assert node.remaining_processes_alive()
        finally:
            cluster.shutdown()


@pytest.mark.parametrize("scheme", ["", "http://"])
def test_a_cluster_that_cannot_be_attached_to_is_bad_input(monkeypatch, scheme):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", f"{scheme}127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(InputError, match="Unset RAY_ADDRESS"), ray_session():
            pass
