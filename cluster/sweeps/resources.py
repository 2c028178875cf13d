"""What a trial reserves. Its process, runners and learners get their places together or not at all,
so two half-placed trials can never wait for each other."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ...experiment.config import ResourcesConfig
from ...experiment.errors import InputError
from ...rl.nodes import RUNNER_NODE, Node, live_nodes, on_cluster
from ...rl.placement import SLIVER, fit_cluster, fit_machine

# RLlib puts runner k in bundle k, so the trial's own bundle 0 must hold something even if it needs no CPU.
WAITING_PROCESS = {"memory": float(1 << 20)}
PLAIN = {"CPU", "GPU", "memory"}  # any other resource marks a kind of node


@dataclass(frozen=True)
class Reservation:
    resources: ResourcesConfig  # with nothing left to fit, since a trial must not grow into its neighbours
    bundles: list[dict[str, float]]


class Capacity:
    """The nodes of the Ray that this process is connected to, as if they were idle."""

    def __init__(self) -> None:
        self._nodes = [Node(node.id, node.address, node.total, node.total) for node in live_nodes()]
        self._total = _add_up(node.total for node in self._nodes)
        self._is_cluster = on_cluster()

    def reserve(self, asked: ResourcesConfig) -> Reservation:
        """By default one process on one core. InputError if the nodes can never hold what is `asked`."""
        runners, gpus = asked.runners or 0, asked.gpus_per_learner or 0.0
        learners = int(self._is_cluster and runners > 0) if asked.learners is None else asked.learners
        cpus = asked.cpus or max(1, runners + (0 if gpus else learners))
        update = {"runners": runners, "learners": learners, "gpus_per_learner": gpus, "cpus": cpus}
        resources = asked.model_copy(update=update)
        if runners == learners == 0:
            return Reservation(resources, [self._whole_trial(resources, cpus, gpus)])

        if self._is_cluster:
            layout = fit_cluster(resources, self._nodes, runners)
        else:
            layout = fit_machine(resources, min(cpus, self._total["CPU"]), self._total["GPU"], runners, False)
        learner = {"GPU": gpus} if gpus else {"CPU": 1.0}
        bundles = [WAITING_PROCESS | ({"GPU": gpus} if gpus and not learners else {})]
        bundles += [{"CPU": 1.0} | layout.runner_resources] * runners
        bundles += [learner | layout.learner_resources] * learners
        # The group holds the places, so inside the trial they look taken and must not be counted again.
        return Reservation(resources.model_copy(update={"autoscaling": self._is_cluster}), bundles)

    def room_for(self, reservation: Reservation) -> int:
        """How many such trials can run at once; at least one."""
        rooms = []
        for pool in {frozenset(bundle.keys() - PLAIN) for bundle in reservation.bundles}:
            # The nodes with these marks must hold all the bundles that ask for them.
            total = _add_up(node.total for node in self._nodes if all(map(node.has, pool)))
            needs = _add_up(bundle for bundle in reservation.bundles if pool <= bundle.keys())
            rooms += [int(total[name] / need + 1e-6) for name, need in needs.items()]
        return max(1, min(rooms))

    def _whole_trial(self, resources: ResourcesConfig, cpus: int, gpus: float) -> dict[str, float]:
        if gpus:
            bundle = {"CPU": cpus, "GPU": gpus} | resources.learner_resources
        else:
            marks = {RUNNER_NODE: SLIVER} if self._total[RUNNER_NODE] else {}
            bundle = {"CPU": cpus} | (resources.runner_resources or marks)
        fits = any(all(node.total.get(name, 0) >= bundle[name] for name in bundle) for node in self._nodes)
        if not fits and not (resources.autoscaling and self._is_cluster):
            needs = " + ".join(f"{need:g} {name}" for name, need in bundle.items())
            lines = [f"A trial needs {needs} on one node, and no node has that:"]
            lines += [f"  {node.describe()}" for node in self._nodes]
            raise InputError(
                "\n".join([*lines, "Ask for less, or set resources.autoscaling=true if nodes come."])
            )
        return bundle


def _add_up(bundles: Iterable[dict[str, float]]) -> Counter:
    return sum(map(Counter, bundles), Counter())
