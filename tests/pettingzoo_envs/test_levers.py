"""The lever game, against worked cases, a slow version of its rules, and its chance levels."""

import numpy as np
import pytest

from huddle.experiment.errors import InputError
from huddle.pettingzoo_envs.levers_v0 import Levers, parallel_env


def started(games, **settings):
    game = Levers(games, **settings)
    game.seed(np.arange(games, dtype=np.uint64))
    game.reset(np.ones(games, bool))
    return game


def pull(game, levers):
    return game.step({"player": {"discrete": np.asarray(levers)[..., None]}})


def ids_of(game):
    return game.view().observations["player"]["bits"].argmax(2)


def test_worked_rounds():
    outcome = pull(started(3), [[4, 2, 0, 1, 3], [0, 0, 3, 3, 1], [2, 2, 2, 2, 2]])
    assert outcome.metrics["score"].tolist() == [1, 0.5, 0]
    assert outcome.metrics["levers_pulled"].tolist() == [1, 0.6, 0.2]
    assert outcome.metrics["success_rate"].tolist() == [1, 0, 0]
    assert outcome.rewards.tolist() == [[1] * 5, [0.5] * 5, [0] * 5]
    assert outcome.shaping.tolist() == [[0.25] * 5, [0, 0, 0, 0, 0.25], [0] * 5]
    assert outcome.done.all() and outcome.terminated.all()


@pytest.mark.parametrize(("n", "pool"), [(2, 1), (5, 500), (9, 6)])
def test_random_play_follows_the_slow_rules(n, pool):
    game, random = started(20, n_agents=n, pool=pool), np.random.default_rng(0)

    def score(levers):
        return (len(set(levers)) - 1) / (n - 1)

    for _ in range(5):
        assert (game.view().observations["player"]["bits"].sum(2) == 1).all()
        ids, labels, pulled = ids_of(game), game.view().labels.copy(), random.integers(n, size=(20, n))
        outcome = pull(game, pulled)
        for b, levers in enumerate(pulled.tolist()):
            in_order = sorted(range(n), key=ids[b].__getitem__)  # stable, so equal ids stay in slot order
            assert labels[b, :, 0].tolist() == [in_order.index(i) for i in range(n)]
            np.testing.assert_allclose(outcome.rewards[b], score(levers))
            differences = [score(levers) - score(levers[:i] + levers[i + 1 :]) for i in range(n)]
            np.testing.assert_allclose(outcome.shaping[b], differences)
        game.reset(outcome.done)


def test_chance_levels_and_the_best_scores():
    game = started(20_000)
    ids = ids_of(game)
    assert set(ids.ravel()) == set(range(500))
    distinct = 5 * (1 - 0.8**5)
    chance = {"score": (distinct - 1) / 4, "levers_pulled": distinct / 5, "success_rate": 120 / 5**5}
    for silent in (np.random.default_rng(0).integers(5, size=ids.shape), ids % 5):
        metrics = pull(game, silent).metrics
        assert {name: values.mean() for name, values in metrics.items()} == pytest.approx(chance, abs=0.004)
    assert pull(game, game.view().labels[..., 0]).metrics["score"].min() == 1
    # Ids come with replacement, and agents that cannot tell their slots apart then pull the same lever.
    metrics = pull(game, (ids[:, :, None] > ids[:, None]).sum(2)).metrics
    assert metrics["score"].mean() == pytest.approx(0.995, abs=0.001)
    assert metrics["success_rate"].mean() == pytest.approx(0.98, abs=0.003)


def test_one_agent_is_no_team():
    with pytest.raises(InputError, match=r"env\.n_agents"):
        parallel_env(n_agents=1)
