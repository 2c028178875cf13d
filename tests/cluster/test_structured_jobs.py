"""Each structured policy as a submitted job, with 2 remote runners and 2 learners."""

import numpy as np
import pytest

from huddle.experiment.run_folder import RunFolder
from huddle.rl import evaluate
from huddle.rl.nodes import LEARNER_NODE

pytestmark = pytest.mark.slow

ACTORS = ("TeamRunner", "_WrappedExecutable")  # RLlib wraps the learner's class
SPREAD_OUT = ["resources.runners=2", "resources.learners=2", "speed.compile=false", "evaluation.episodes=0"]
HUNT = ["hare_hunters", "env.n_agents=2", "env.size=8", "env.max_steps=8", "env.curriculum=false"]
SMALL_BATCH = ["algo.games=128", "algo.rollout=8", "algo.epochs=2", "algo.minibatches=2", "algo.lr=1e-2"]


@pytest.fixture(scope="module")
def two_learners(cluster):
    cluster._add(num_cpus=1, resources={LEARNER_NODE: 1})
    return cluster


@pytest.mark.parametrize(
    "words",
    [
        [*HUNT, "model.name=variational", "model.latent_steps=2"],
        [*HUNT, "model.name=hierarchical"],
        ["two_goals", "env.side=3", "env.max_steps=8", "model.name=recursive"],
    ],
    ids=["variational", "hierarchical", "recursive"],
)
def test_it_learns_as_a_job(two_learners, tmp_path, words):
    def ended():
        return np.array([len(two_learners.actors(kind, "DEAD")) for kind in ACTORS])

    before, out = ended(), tmp_path / "run"
    command = ["train", *words, *SMALL_BATCH, *SPREAD_OUT, "steps=40960", "--out", out]
    result = two_learners.huddle("submit", "--wait", "--", *command, cwd=tmp_path, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert (ended() - before).tolist() == [2, 2]
    untrained = next(row["success_rate"] for row in RunFolder(out).metrics.read() if row["episodes"] > 50)
    assert evaluate(out, episodes=500)["metrics"]["success_rate"]["mean"] > untrained + 0.2
