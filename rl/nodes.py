"""The live nodes of a Ray cluster, and checks that run on each of them."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..experiment.errors import InputError
from ..experiment.local_ray import cluster_is_given

# Custom Ray resources that mark a node's role: `ray start --resources '{"huddle_runner": 1}'`.
RUNNER_NODE = "huddle_runner"
LEARNER_NODE = "huddle_learner"
PROBE_SECONDS = 120  # a cold node may need this long to import torch


@dataclass(frozen=True)
class Node:
    id: str
    address: str
    total: dict[str, float] = field(compare=False)
    free: dict[str, float] = field(compare=False)

    def has(self, resource: str) -> bool:
        return self.total.get(resource, 0) > 0

    def __str__(self) -> str:
        return f"node {self.address} ({self.id[:6]})"

    def describe(self) -> str:
        """For instance "node 10.0.0.2 (3fa1c2): free are 6 of 8 CPU, 1 of 1 GPU"."""
        custom = [name for name in self.total if ":" not in name and not name.endswith("memory")]
        names = dict.fromkeys(["CPU", *sorted(custom)])
        amounts = (f"{self.free.get(name, 0):g} of {self.total.get(name, 0):g} {name}" for name in names)
        return f"{self}: free are {', '.join(amounts)}"


def on_cluster() -> bool:
    """Whether this process belongs to a Ray job, is given RAY_ADDRESS, or uses a Ray of several nodes."""
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:
        return True
    ray = sys.modules.get("ray")
    return len(ray.nodes()) > 1 if ray is not None and ray.is_initialized() else cluster_is_given()


def live_nodes() -> list[Node]:
    """The nodes of the cluster that this process belongs to."""
    import ray
    from ray._private.state import available_resources_per_node

    if not ray.is_initialized():
        ray.init(address="auto", logging_level=logging.ERROR, log_to_driver=False)
    free = available_resources_per_node()
    return [
        Node(node["NodeID"], node["NodeManagerAddress"], node["Resources"], free.get(node["NodeID"], {}))
        for node in ray.nodes()
        if node["Alive"]
    ]


def on_each_node[Answer](
    probe: Callable[[], Answer], nodes: Sequence[Node], gpus: float = 0
) -> dict[Node, Answer | Exception]:
    """Call `probe` on all of `nodes` at once. A node's entry is what it returned or raised there."""
    import ray
    from ray.exceptions import RayError, RayTaskError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    task = ray.remote(probe)
    calls = {
        node: task.options(
            num_cpus=0,
            num_gpus=gpus,
            max_retries=0,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False),
        ).remote()
        for node in nodes
    }
    ready, _ = ray.wait(list(calls.values()), num_returns=len(calls), timeout=PROBE_SECONDS)
    answers: dict[Node, Answer | Exception] = {}
    for node, call in calls.items():
        if call not in ready:
            ray.cancel(call, force=True)
            answers[node] = TimeoutError(f"no answer in {PROBE_SECONDS} s")
            continue
        try:
            answers[node] = ray.get(call)
        except RayTaskError as error:
            answers[node] = error.cause if isinstance(error.cause, Exception) else error
        except RayError as error:
            answers[node] = error
    return answers


def require_on_nodes(probe: Callable[[], object], nodes: Sequence[Node], what: str, gpus: float = 0) -> None:
    """Refuse to go on unless `probe` runs without an error on each of `nodes`."""
    faults = [
        f"  {node}: {answer}"
        for node, answer in on_each_node(probe, nodes, gpus).items()
        if isinstance(answer, Exception)
    ]
    if faults:
        raise InputError("\n".join([f"{len(faults)} of {len(nodes)} nodes cannot {what}:", *faults]))
