"""What a trial reserves, on made-up nodes."""

import pytest

from huddle.cluster.sweeps import resources
from huddle.experiment.config import ResourcesConfig
from huddle.experiment.errors import InputError
from huddle.rl.nodes import Node


@pytest.fixture
def reserve(monkeypatch):
    def reserve(totals, **asked):
        nodes = [Node(str(index), "", total | {"memory": 2**34}, {}) for index, total in enumerate(totals)]
        monkeypatch.setattr(resources, "live_nodes", lambda: nodes)
        monkeypatch.setattr(resources, "on_cluster", lambda: len(nodes) > 1)
        capacity = resources.Capacity()
        reservation = capacity.reserve(ResourcesConfig(**asked))
        return reservation.bundles, capacity.room_for(reservation)

    return reserve


def test_a_trial_takes_one_core_and_a_gpu_only_when_asked(reserve):
    machine = [{"CPU": 16, "GPU": 2}]
    assert reserve(machine) == ([{"CPU": 1}], 16)
    assert reserve(machine, gpus_per_learner=0.25) == ([{"CPU": 1, "GPU": 0.25}], 8)
    bundles, room = reserve(machine, runners=4, gpus_per_learner=1)
    assert (bundles[0]["GPU"], bundles[1:], room) == (1, [{"CPU": 1}] * 4, 2)


def test_on_marked_nodes_runners_and_learners_keep_to_their_own(reserve):
    cluster = [{"CPU": 8, "GPU": 4, "huddle_learner": 1}, {"CPU": 6, "huddle_runner": 1}]
    runner, learner = {"CPU": 1, "huddle_runner": 0.001}, {"GPU": 1, "huddle_learner": 0.001}
    assert reserve(cluster) == ([runner], 6)
    bundles, room = reserve(cluster, runners=3, gpus_per_learner=1)
    assert (bundles[1:], room) == ([runner] * 3 + [learner], 2)


@pytest.mark.parametrize("asked", [{"gpus_per_learner": 1}, {"runners": 9}, {"cpus": 5}])
def test_what_can_never_fit_is_refused_unless_the_cluster_grows(reserve, asked):
    cluster = [{"CPU": 4}, {"CPU": 4}]
    with pytest.raises(InputError, match="needs"):
        reserve(cluster, **asked)
    assert reserve(cluster, autoscaling=True, **asked)[1] == 1
