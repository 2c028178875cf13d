"""Hare-hunters against a plain transcription of its rules."""

import numpy as np
import pytest

from huddle.experiment.errors import InputError
from huddle.pettingzoo_envs.hare_hunters_v0 import HareHunters

MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, 1), (0, -1)])


def started(games=1, progress=1.0, **settings):
    game = HareHunters(games, **settings)
    game.seed(np.arange(games, dtype=np.uint64))
    game.set_progress(progress)
    game.reset(np.ones(games, bool))
    return game


def step(game, actions):
    return game.step({"hunter": {"discrete": np.asarray(actions).reshape(game.games, -1, 1)}})


def ways(start, ends, size):
    """The shorter way round; half the grid counts as forwards."""
    return size // 2 - (start - ends + size // 2) % size


def plain_step(hunters, prey, actions, size):
    free = np.flatnonzero(hunters[:, 2] < 0)
    hunters[free, :2] = (hunters[free, :2] + MOVES[actions[free]]) % size
    for i in free:
        gaps = np.where(prey[:, 2] > 0, abs(ways(hunters[i, :2], prey[:, :2], size)).sum(1), 99)
        if gaps.min() <= 1:
            hunters[i, 2] = gaps.argmin()
            prey[gaps.argmin(), 2] -= 1


def plain_sight(me, hunters, prey, size, stags):
    def nearest(bodies, shown, extras, width):
        offsets = ways(hunters[me, :2], bodies[:, :2], size)
        order = sorted(np.flatnonzero(shown), key=lambda index: abs(offsets[index]).sum())[:3]
        floats = [value for index in order for value in (*offsets[index], *extras(index))]
        return floats + [0] * (3 * width - len(floats))

    others = (hunters[:, 2] < 0) & (np.arange(len(hunters)) != me)
    seen_prey = nearest(prey, prey[:, 2] > 0, lambda m: (prey[m, 2], m < stags), 4)
    return seen_prey + nearest(hunters, others, lambda _: (1,), 3)


@pytest.mark.parametrize(("size", "stags"), [(6, 0), (7, 0), (6, 2)])
def test_the_game_equals_its_plain_rules(size, stags):
    game, random, wins = (
        started(n_agents=5, size=size, max_steps=25, stags=bool(stags)),
        np.random.default_rng(0),
        [],
    )
    while len(wins) < 30:
        hunters, prey = game.world["hunters"][0].copy(), game.world["prey"][0].copy()
        assert len({(row, column) for row, column, _ in [*hunters, *prey]}) == 10
        paid = np.zeros(5)
        for t in range(1, 26):
            actions = random.integers(5, size=5)
            outcome, view = step(game, actions), game.view()
            plain_step(hunters, prey, actions, size)
            paid += outcome.rewards[0]
            free, living = hunters[:, 2] < 0, prey[:, 2] > 0
            assert (view.acts[0] == free).all() and (view.talks[0] == free).all() and view.alive.all()
            for me, seen in enumerate(view.observations["hunter"]["floats"][0]):
                expected = [*plain_sight(me, hunters, prey, size, stags), living.mean(), t / 25]
                assert seen == pytest.approx(np.array(expected) * free[me])
            assert outcome.done[0] == (not free.any() or not living.any() or t == 25)
            if outcome.done[0]:
                break
        assert outcome.terminated.all() and not outcome.truncated.any()
        won = not living[: stags or None].any()
        own_pay = [0 if m < 0 or living[m] else 1 if m < stags else 0.1 for m in hunters[:, 2]]
        assert paid == pytest.approx(own_pay if stags else [float(won)] * 5)
        assert outcome.metrics["success_rate"][0] == won
        assert outcome.metrics["prey_caught"][0] == pytest.approx(1 - living.mean())
        wins.append(won)
        game.reset(outcome.done)
    assert stags or 0 < sum(wins) < 30


@pytest.mark.parametrize("n_agents", [10, 20])
def test_walking_to_the_nearest_hare_wins_and_walking_east_does_not(n_agents):
    def success(policy):
        game, won = started(300, n_agents=n_agents), np.zeros(300)
        for _ in range(60):
            outcome = step(game, policy(game.view().observations["hunter"]["floats"]))
            won = np.maximum(won, outcome.rewards[:, 0])
        return won.mean()

    def to_nearest(seen):
        row, column = seen[..., 0], seen[..., 1]
        return np.where(abs(row) > abs(column), np.where(row < 0, 1, 2), np.where(column > 0, 3, 4))

    assert success(to_nearest) > 0.98
    assert success(lambda seen: np.full(seen.shape[:2], 3)) < 0.01


def test_moving_prey_take_one_uniform_step():
    game = started(500, moving=True)
    before = game.world["prey"].copy()
    step(game, np.zeros((500, 10), int))
    after = game.world["prey"]
    walked, living = ways(before[..., :2], after[..., :2], 30), after[..., 2] > 0
    assert [(walked[living] == move).all(1).mean() for move in MOVES] == pytest.approx([0.2] * 5, abs=0.025)
    assert (~living).any() and not walked[~living].any()


def test_the_global_observation_shows_every_body_to_every_free_hunter():
    game = started(n_agents=3, size=12, observation="global")
    seen = game.view().observations["hunter"]["floats"][0]
    bodies = seen[0, :-2].reshape(6, 5)
    cells = np.arctan2(bodies[:, [0, 2]], bodies[:, [1, 3]]) * 12 / (2 * np.pi)
    assert (cells.round() % 12 == np.vstack([game.world["hunters"][0], game.world["prey"][0]])[:, :2]).all()
    assert (seen == seen[0]).all() and not game.spec.size_free


def test_the_curriculum_grows_the_grid_for_new_episodes_only():
    sizes = [started(progress=progress).world["sizes"][0] for progress in (0, 0.2, 0.4, 0.6, 1)]
    assert sizes == [8, 8, 19, 30, 30]
    assert started(progress=0, curriculum=False).world["sizes"][0] == 30
    assert started(progress=0, size=5).world["sizes"][0] == 5  # 20 bodies need the room
    game = started(50, progress=0)
    game.set_progress(1)
    step(game, np.ones((50, 10), int))
    assert game.view().positions.max() == 7


def test_the_grid_follows_a_large_team():
    assert [(s.size, s.max_steps) for s in (HareHunters(1, n_agents=n).settings for n in (2, 20, 80))] == [
        (30, 60),
        (30, 60),
        (60, 120),
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 4}, "do not fit"),
        ({"n_prey": 11}, "catches one hare"),
        ({"stags": True, "n_agents": 1}, "stags need"),
        ({"observation": "globl"}, "Did you mean 'global'"),
    ],
)
def test_a_hunt_that_cannot_be_won_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        HareHunters(1, **settings)
