"""How many runners and learners a run gets, and where: fitted to this machine or to the live cluster.

A remote runner takes one CPU. A remote learner takes its GPUs, or one CPU if it has none.
RLlib's groups accept custom resources but no labels, so roles are resources: where nodes carry
`huddle_runner` or `huddle_learner`, each actor asks for a sliver of its own. On unmarked nodes
learners follow the GPUs, and Ray by itself puts CPU work on the nodes without a GPU first.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..experiment.config import ResourcesConfig
from ..experiment.errors import InputError
from .nodes import LEARNER_NODE, RUNNER_NODE, Node, live_nodes, on_cluster, require_on_nodes

MAX_THREADS = 8  # of one process; past this, more processes scale better
MIN_COMPILED_GAMES = 32  # per runner by default: fewer cost more to ship than to play
SLIVER = 0.001  # of a role's resource, so a node marked with 1 holds 1,000 actors
RELEASE_SECONDS = 10  # for the actors of a run that has just ended to give their CPUs back


@dataclass(frozen=True)
class Layout:
    runners: int  # 0: games are played in the calling process
    learners: int  # 0: the learner is in the calling process
    gpus_per_learner: float
    runner_threads: int
    learner_threads: int
    runner_resources: dict[str, float] = field(default_factory=dict)
    learner_resources: dict[str, float] = field(default_factory=dict)

    @property
    def needs_ray(self) -> bool:
        return (
            self.runners > 0 or self.learners > 0 or self.gpus_per_learner > 0
        )  # RLlib asks Ray for its GPU


def plan_layout(resources: ResourcesConfig, *, games: int, python_game: bool) -> Layout:
    """Fill in what `resources` leaves open, or raise InputError with what is needed and what there is."""
    if resources.runners is not None and resources.runners > games:
        raise InputError(
            f"resources.runners={resources.runners} needs at least that many games, but there are {games}."
        )
    if (resources.learners or 0) > 1 and 0 < (resources.gpus_per_learner or 0) < 1:
        raise InputError(
            "The learners of one run cannot share a GPU, as NCCL refuses that. "
            "Set resources.gpus_per_learner=1, or resources.learners=1."
        )
    most_runners = games if python_game else max(1, games // MIN_COMPILED_GAMES)
    if resources.runners == resources.learners == 0 or not on_cluster():
        cores = resources.cpus or usable_cores()
        gpus = 0 if resources.gpus_per_learner == 0 else _local_gpus()
        return fit_machine(resources, cores, gpus, most_runners, python_game)

    deadline = time.monotonic() + RELEASE_SECONDS
    while True:
        nodes = live_nodes()
        idle = [Node(node.id, node.address, node.total, node.total) for node in nodes]
        best = fit_cluster(resources, idle, most_runners)  # raises at once if waiting cannot help
        last_try = time.monotonic() > deadline
        try:
            layout = fit_cluster(resources, nodes, most_runners)
            if layout == best or last_try:
                return layout
        except InputError:
            if last_try:
                raise
        time.sleep(0.5)


def fit_machine(
    resources: ResourcesConfig, cores: int, gpus: int, most_runners: int, python_game: bool
) -> Layout:
    learners = resources.learners or 0
    gpus_each = _given(resources.gpus_per_learner, 1.0 if gpus >= max(1, learners) else 0.0)
    if gpus_each and _fits("GPU", gpus_each, gpus) < max(1, learners):
        raise InputError(
            f"This run needs {max(1, learners)} x {gpus_each:g} GPUs, but torch sees {gpus} on this machine. "
            "Lower resources.learners, or set resources.gpus_per_learner=0."
        )

    learner_cpus = 0 if gpus_each else learners
    if gpus_each:
        fitted = cores - max(1, learners)  # a core to feed each GPU
    elif python_game or cores > MAX_THREADS:
        fitted = cores - learner_cpus  # an in-process learner shares the runners' cores
    else:
        fitted = 0
    fitted = min(fitted, most_runners)
    runners = int(_given(resources.runners, fitted if fitted > 1 else 0))
    if runners + learner_cpus > cores:
        raise InputError(
            f"This run needs {runners + learner_cpus} CPUs ({runners} for runners, {learner_cpus} for "
            f"learners), but there are {cores}. Lower resources.runners or resources.learners, "
            f"or share the cores with resources.cpus={runners + learner_cpus}."
        )

    threads = min(cores, MAX_THREADS)
    learner_threads = 1 if gpus_each and runners else max(1, min(cores // max(1, learners), MAX_THREADS))
    return Layout(runners, learners, gpus_each, 1 if runners else threads, learner_threads)


def fit_cluster(resources: ResourcesConfig, nodes: list[Node], most_runners: int) -> Layout:
    if resources.learners == 0:
        raise InputError(
            "On a cluster the learner is a remote actor: set resources.learners to 1 or more, "
            "or also set resources.runners=0 to train in one process."
        )
    learners = resources.learners or 1
    learner_marks = resources.learner_resources or _role_marks(LEARNER_NODE, nodes)
    runner_marks = resources.runner_resources or _role_marks(RUNNER_NODE, nodes)
    learner_nodes, runner_nodes = _marked(nodes, learner_marks), _marked(nodes, runner_marks)
    gpus_each = _given(resources.gpus_per_learner, float(any(node.has("GPU") for node in learner_nodes)))
    learner = ({"GPU": gpus_each} if gpus_each else {"CPU": 1.0}) | learner_marks
    runner = {"CPU": 1.0} | runner_marks

    # Runners are placed first, so they must leave a CPU for each learner that has no node of its own.
    apart = _room(learner, [node for node in learner_nodes if node not in runner_nodes])
    runner_room = max(0, _room(runner, runner_nodes) - (0 if gpus_each else max(0, learners - apart)))
    cpu_room = _room(runner, [node for node in runner_nodes if runner_marks or not node.has("GPU")])
    runners = int(_given(resources.runners, max(1, min(cpu_room or runner_room, runner_room, most_runners))))

    shortages = [
        f"This run needs {count} {role} of {_amounts(bundle)}, but the cluster has room for {room}."
        for role, count, bundle, room in (
            ("learners", learners, learner, _room(learner, learner_nodes)),
            ("runners", runners, runner, runner_room),
        )
        if count > room
    ]
    if shortages and not resources.autoscaling:
        advice = "Ask for less, add nodes, or set resources.autoscaling=true if the cluster grows on demand."
        raise InputError("\n".join([*shortages, *(f"  {node.describe()}" for node in nodes), advice]))

    smallest = min((int(node.total["CPU"]) for node in learner_nodes if node.has("CPU")), default=1)
    learner_threads = 1 if gpus_each else max(1, min(smallest // learners, MAX_THREADS))
    return Layout(runners, learners, gpus_each, 1, learner_threads, runner_marks, learner_marks)


def check_nodes(layout: Layout, make_game: Callable[[], object]) -> None:
    """Before any actor starts: the runners' nodes can make the game, and the learners' can use CUDA."""
    if not layout.needs_ray or not on_cluster():
        return

    def try_game() -> None:
        make_game()

    def try_cuda() -> None:
        import torch

        if not torch.cuda.is_available():
            raise RuntimeError(f"torch {torch.__version__} finds no CUDA device")

    nodes = live_nodes()
    if layout.runners:
        runner_nodes = [node for node in _marked(nodes, layout.runner_resources) if node.has("CPU")]
        require_on_nodes(try_game, runner_nodes, "make the game")
    if gpus := layout.gpus_per_learner:
        gpu_nodes = [
            node for node in _marked(nodes, layout.learner_resources) if _room({"GPU": gpus}, [node])
        ]
        require_on_nodes(
            try_cuda, gpu_nodes, "use their GPU (resources.gpus_per_learner=0 does without)", gpus
        )


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may run on, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, v1
        if (cgroup / names[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota.isdigit():
                cores = min(cores, max(1, int(quota) // int(period)))
    return cores


def _local_gpus() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _given(value: float | None, default: float) -> float:
    return default if value is None else value


def _role_marks(resource: str, nodes: list[Node]) -> dict[str, float]:
    return {resource: SLIVER} if any(node.has(resource) for node in nodes) else {}


def _marked(nodes: list[Node], marks: dict[str, float]) -> list[Node]:
    return [node for node in nodes if all(map(node.has, marks))]


def _room(bundle: dict[str, float], nodes: list[Node]) -> int:
    """How many actors that each take `bundle` fit into what is free on `nodes`."""
    return sum(
        min(_fits(name, need, node.free.get(name, 0)) for name, need in bundle.items()) for node in nodes
    )


def _fits(resource: str, need: float, free: float) -> int:
    if resource == "GPU" and free > 1:  # a share of a GPU cannot span two
        return int(free) * _fits(resource, need, 1) + _fits(resource, need, free % 1)
    return int(free / need + 1e-6)


def _amounts(bundle: dict[str, float]) -> str:
    return " + ".join(f"{need:g} {name}" for name, need in bundle.items())
