import os

import pytest

from huddle.experiment.config import ResourcesConfig
from huddle.experiment.errors import InputError
from huddle.rl.nodes import LEARNER_NODE, RUNNER_NODE, Node
from huddle.rl.placement import SLIVER, fit_cluster, fit_machine, plan_layout, usable_cores


def machine(cores, gpus=0, python_game=False, most_runners=64, **resources):
    return fit_machine(ResourcesConfig(**resources), cores, gpus, most_runners, python_game)


def cluster(*totals, most_runners=64, free=None, **resources):
    nodes = [
        Node(f"{number:06}", f"10.0.0.{number}", total, (free or {}).get(number, total))
        for number, total in enumerate(totals)
    ]
    return fit_cluster(ResourcesConfig(**resources), nodes, most_runners)


def counts(layout):
    return layout.runners, layout.learners, layout.gpus_per_learner


@pytest.mark.parametrize(
    ("given", "expected", "threads"),
    [
        ({"cores": 4}, (0, 0, 0), (4, 4)),
        ({"cores": 32}, (32, 0, 0), (1, 8)),
        ({"cores": 32, "most_runners": 10}, (10, 0, 0), (1, 8)),
        ({"cores": 4, "python_game": True}, (4, 0, 0), (1, 4)),
        ({"cores": 1, "python_game": True}, (0, 0, 0), (1, 1)),
        ({"cores": 16, "gpus": 1}, (15, 0, 1), (1, 1)),
        ({"cores": 16, "gpus": 2, "learners": 2}, (14, 2, 1), (1, 1)),
        ({"cores": 16, "gpus": 1, "learners": 1, "gpus_per_learner": 0.5}, (15, 1, 0.5), (1, 1)),
        ({"cores": 4, "gpus": 1, "gpus_per_learner": 0}, (0, 0, 0), (4, 4)),
        ({"cores": 4, "python_game": True, "learners": 1}, (3, 1, 0), (1, 4)),
    ],
)
def test_one_machine(given, expected, threads):
    layout = machine(**given)
    assert counts(layout) == expected
    assert (layout.runner_threads, layout.learner_threads) == threads
    assert layout.needs_ray == (expected[:2] != (0, 0))


def test_one_machine_refuses_with_both_numbers():
    with pytest.raises(InputError, match=r"needs 8 CPUs .* there are 2\..*resources.cpus=8"):
        machine(cores=2, runners=8)
    with pytest.raises(InputError, match=r"needs 1 x 1 GPUs, but torch sees 0"):
        machine(cores=2, gpus_per_learner=1)
    with pytest.raises(InputError, match=r"needs 3 x 0.6 GPUs, but torch sees 2"):
        machine(cores=8, gpus=2, learners=3, gpus_per_learner=0.6)


def test_never_more_runners_than_games():
    resources = ResourcesConfig(cpus=32, gpus_per_learner=0)
    assert plan_layout(resources, games=5, python_game=True).runners == 5
    assert plan_layout(resources, games=128, python_game=False).runners == 4
    with pytest.raises(InputError, match=r"runners=6 .* there are 5"):
        plan_layout(ResourcesConfig(runners=6), games=5, python_game=True)


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        ({"cpu.max": "350000 100000\n"}, 3),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 6),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 6),
    ],
)
def test_cores_follow_affinity_and_quota(tmp_path, monkeypatch, files, limit):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == limit


def test_unmarked_cluster_counts_only_the_cpu_nodes():
    assert counts(cluster({}, {"CPU": 8, "GPU": 1}, {"CPU": 4}, {"CPU": 4})) == (8, 1, 1)
    assert counts(cluster({"CPU": 8, "GPU": 1})) == (8, 1, 1)
    assert counts(cluster({"CPU": 4}, {"CPU": 4})) == (7, 1, 0)


def test_marked_nodes_keep_their_roles():
    nodes = {"CPU": 2}, {"CPU": 6, LEARNER_NODE: 1}, {"CPU": 4, RUNNER_NODE: 1}
    layout = cluster(*nodes)
    assert counts(layout) == (4, 1, 0)
    assert (layout.runner_resources, layout.learner_resources) == (
        {RUNNER_NODE: SLIVER},
        {LEARNER_NODE: SLIVER},
    )
    assert layout.learner_threads == 6
    with pytest.raises(InputError, match=r"5 runners of 1 CPU . 0.001 huddle_runner, .* room for 4"):
        cluster(*nodes, runners=5)


def test_own_resources_limit_the_room():
    nodes = {"CPU": 8, "licence": 3}, {"CPU": 8}
    assert cluster(*nodes, runner_resources={"licence": 1}).runners == 3
    with pytest.raises(InputError, match=r"1 learners of 1 CPU . 1 tpu, but the cluster has room for 0"):
        cluster(*nodes, learner_resources={"tpu": 1})


def test_cluster_refuses_what_is_missing_or_busy_unless_it_autoscales():
    with pytest.raises(InputError, match=r"(?s)1 learners of 1 GPU.*room for 0.*4 of 4 CPU.*autoscaling"):
        cluster({"CPU": 4}, gpus_per_learner=1)
    with pytest.raises(InputError, match=r"0 of 1 GPU"):
        cluster({"CPU": 4, "GPU": 1}, free={0: {"CPU": 4}})
    assert counts(cluster({}, gpus_per_learner=1, runners=20, autoscaling=True)) == (20, 1, 1)


def test_a_cluster_learner_is_remote():
    with pytest.raises(InputError, match=r"remote actor"):
        cluster({"CPU": 4}, learners=0, runners=2)
