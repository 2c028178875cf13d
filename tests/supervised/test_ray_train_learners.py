import numpy as np
import psutil
import pytest
import toy_tasks
from ray import cloudpickle

from huddle.experiment.run_folder import RunFolder
from huddle.supervised import train

# Noise, a loss that counts only some samples, a batch that does not split evenly, and a model that grows.
CHANGES = {"staged": True, "samples": 1240, "optim.batch": 31, "evaluation.batch": 16}
TWO = {"resources": {"learners": 2, "cpus": 2}}


@pytest.fixture
def alone(monkeypatch, tmp_path):
    toy_tasks.register(monkeypatch)
    monkeypatch.chdir(tmp_path)
    cloudpickle.register_pickle_by_value(toy_tasks)  # the workers cannot import it
    yield train(toy_tasks.LINE, CHANGES, out="one")
    cloudpickle.unregister_pickle_by_value(toy_tasks)


def assert_same_training(first, second):
    folders = [RunFolder.open(run) for run in (first, second)]
    for one, two in zip(*(folder.metrics.read() for folder in folders), strict=True):
        assert one.keys() == two.keys()
        assert all(two[key] == pytest.approx(one[key], rel=1e-4) for key in one if "second" not in key)
    one, two = (folder.checkpoints.load().groups["model/best"] for folder in folders)
    assert all(np.allclose(one[name], two[name], atol=1e-5) for name in one)


def workers():
    children = psutil.Process().children(recursive=True)
    return [child for child in children if child.name().startswith("ray::RayTrainWo")]


def test_two_workers_give_the_same_loss_as_one_on_every_batch(alone):
    seen = []
    shared = train(
        toy_tasks.LINE, CHANGES | TWO, on_progress=lambda _: seen.append(len(workers())) if not seen else None
    )
    assert seen == [2] and len(RunFolder.open(shared).metrics.read()) == 40  # a row for each update
    assert_same_training(alone, shared)


@pytest.mark.slow
def test_a_run_outlives_a_lost_worker(alone, caplog):
    victims = []

    def kill_one(progress):
        if progress.done > 800 and not victims:
            victims.append(workers()[0])
            victims[0].kill()

    shared = train(toy_tasks.LINE, CHANGES | TWO | {"checkpoint.every_seconds": 0}, on_progress=kill_one)
    assert "A learner was lost" in caplog.text
    assert_same_training(alone, shared)
