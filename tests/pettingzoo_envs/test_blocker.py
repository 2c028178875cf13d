"""The blocker game's scores for scripted teams, against their exact values."""

import numpy as np
import pytest

from huddle.pettingzoo_envs.blocker_v0 import Blocker

PLAYS = 4000
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("actions", "score", "agreement"),
    [
        (RANDOM.integers(4, size=(PLAYS, 1)).repeat(4, 1), 0.75, 1),  # one die for the team: the ceiling
        (RANDOM.integers(2, size=(PLAYS, 4)), 0.0625, 0.125),  # a coin each: the best without sharing
        (np.full((PLAYS, 4), 2), 0, 1),
    ],
    ids=["shared", "independent", "fixed"],
)
def test_scores_and_rewards(actions, score, agreement):
    game, paid = Blocker(1, plays=PLAYS), 0
    game.reset(np.ones(1, bool))
    for play in actions:
        assert game.view().first.all() and game.batch.observations.all()
        outcome = game.step({"player": {"discrete": play.reshape(1, 4, 1)}})
        paid += outcome.rewards.mean()
    assert outcome.done[0] and outcome.terminated.all()
    assert outcome.metrics["score"][0] == pytest.approx(score, abs=0.015)
    assert outcome.metrics["agreement"][0] == pytest.approx(agreement, abs=0.015)
    assert paid / PLAYS == pytest.approx(score, abs=0.015)
