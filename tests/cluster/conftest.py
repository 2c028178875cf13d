"""A real Ray cluster of three nodes on loopback, with token authentication."""

import json
import os
import socket
import subprocess
import sys

import pytest
import requests

from huddle.experiment.local_ray import quiet_environment
from huddle.rl.nodes import LEARNER_NODE, RUNNER_NODE

WANDB_CANARY = "ca11ab1e" * 5  # the nodes' W&B key


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class LocalCluster:
    """A head without CPUs, a node marked for learners and a node marked for runners."""

    def __init__(self, folder):
        from ray.cluster_utils import Cluster

        self.folder = folder  # holds the token and all of Ray's files
        self.token = (folder / "token").read_text()
        self.wandb_key = WANDB_CANARY
        self.environment = {**os.environ, "WANDB_API_KEY": WANDB_CANARY}  # for a client
        self._ray = Cluster()
        ports = {"dashboard_port": free_port(), "dashboard_agent_listen_port": free_port()}
        self.head = self._add(num_cpus=0, include_dashboard=True, dashboard_host="127.0.0.1", **ports)
        self.address = f"http://{self._ray.webui_url}"
        self.learner_node = self._add(num_cpus=1, resources={LEARNER_NODE: 1})
        self.runner_node = self.add_runner_node(cpus=2)

    def add_runner_node(self, cpus):
        return self._add(num_cpus=cpus, resources={RUNNER_NODE: 1})

    def kill_node(self, node):
        self._ray.remove_node(node, allow_graceful=False)

    def huddle(self, command, *arguments, cwd=None, timeout=240, **variables):
        """Run `huddle COMMAND --address ... ARGUMENTS` as a user on a laptop would."""
        words = [*command.split(), "--address", self.address, *map(str, arguments)]
        return subprocess.run(
            [sys.executable, "-m", "huddle.cli", *words],
            cwd=cwd,
            env=self.environment | variables,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def get(self, path):
        """The text of one of the dashboard's pages."""
        headers = {"Authorization": f"Bearer {self.token}"}
        response = requests.get(self.address + path, headers=headers, timeout=60)
        response.raise_for_status()
        return response.text

    def actors(self, kind, state="ALIVE"):
        """The actors whose class name holds `kind`, each with its `pid` and `node_id`."""
        actors = json.loads(self.get("/api/v0/actors?limit=1000"))["data"]["result"]["result"]
        return [actor for actor in actors if actor["state"] == state and kind in actor["class_name"]]

    def shutdown(self):
        self._ray.shutdown()

    def _add(self, **options):
        with pytest.MonkeyPatch.context() as patch:
            for name, value in self.environment.items():
                patch.setenv(name, value)
            patch.setenv("RAY_enable_metrics_collection", "0")
            patch.setenv("RAY_worker_niceness", "0")  # or other tests would starve the workers
            patch.setenv("RAY_health_check_period_ms", "1000")  # notices a dead node in seconds
            return self._ray.add_node(**options)


@pytest.fixture(scope="module")
def cluster():
    """For a module, not the session: while it lives, this process's environment is the cluster's."""
    with quiet_environment() as folder:
        local = LocalCluster(folder)
        try:
            yield local
        finally:
            local.shutdown()
