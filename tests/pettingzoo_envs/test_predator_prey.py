"""Predator-prey, against worked cases, a slow version of its rules, and random and scripted teams."""

from itertools import product

import numpy as np
import pytest

from huddle.experiment.errors import InputError
from huddle.pettingzoo_envs.predator_prey_v0 import PredatorPrey, parallel_env

UP, RIGHT, DOWN, LEFT, STAY = range(5)
MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1), (0, 0)]


def started(games, **settings):
    game = PredatorPrey(games, **settings)
    game.seed(np.arange(games, dtype=np.uint64))
    game.reset(np.ones(games, bool))
    return game


def placed(predators, prey, **settings):
    """One game in which nothing has been seen yet."""
    game = started(1, n_agents=len(predators), **settings)
    game.world["bodies"][0], game.world["seen"][0], game.world["search"][0] = (
        [*predators, prey],
        False,
        (-1, 0),
    )
    return game


def move(game, actions):
    return game.step({"predator": {"discrete": np.reshape(actions, (game.games, -1, 1))}})


@pytest.mark.parametrize(
    ("mode", "alone", "together"), [("mixed", 0, 0), ("cooperative", 0.05, 0.1), ("competitive", 0.05, 0.025)]
)
def test_a_worked_episode(mode, alone, together):
    game = placed([(0, 0), (2, 1)], (0, 1), size=3, mode=mode, max_steps=3, talking_prey=True)
    assert move(game, [LEFT, UP, DOWN]).rewards[0] == pytest.approx([-0.05, -0.05, 0.05])  # into the wall
    game.batch.steps[:] = 0
    assert move(game, [RIGHT, STAY, DOWN]).rewards[0] == pytest.approx([alone, -0.05, 0])
    assert game.view().acts.tolist() == [[False, True, False]] and game.view().talks.all()
    outcome = move(game, [DOWN, UP, DOWN])
    assert game.view().positions[0].tolist() == [[0, 1]] * 3
    assert outcome.rewards[0] == pytest.approx([together, together, 0])
    assert outcome.done[0] == outcome.terminated.all() == (mode == "mixed") == game.spec.lower_is_better
    if mode != "mixed":
        outcome = move(game, [STAY] * 3)
        assert outcome.truncated.all() and outcome.rewards[0] == pytest.approx([together, together, 0])
    assert outcome.metrics["success_rate"][0] == 1


def test_a_worked_observation():
    game = placed([(0, 2), (1, 2), (1, 2)], (1, 1), size=3)
    move(game, [STAY] * 3)
    seen = game.view().observations["predator"]["floats"][0, 0]
    assert seen[:6].tolist() == [1, 0, 0, 0, 0, 1]
    outside, prey, predators = seen[6:].reshape(3, 3, 3).transpose(2, 0, 1).tolist()
    assert outside == [[1, 1, 1], [0, 0, 1], [0, 0, 1]]
    assert prey == [[0, 0, 0], [0, 0, 0], [1, 0, 0]]
    assert predators == [[0, 0, 0], [0, 1, 0], [0, 2, 0]]


def test_shaping_pays_for_new_cells_and_then_for_steps_towards_the_prey():
    game = placed([(1, 1), (8, 8)], (1, 4), explore_bonus=3, approach_bonus=10)
    steps = [(STAY, STAY), (RIGHT, DOWN), (RIGHT, LEFT), (RIGHT, RIGHT), (RIGHT, UP)]
    paid = [move(game, actions).shaping[0].tolist() for actions in steps]
    assert paid == [[9, 9], [3, 0], [3, 2], [10, -10], [0, 10]]
    assert game.batch.metrics[0].tolist() == [0, 0.5, 3]


class SlowGame:
    def __init__(self, bodies, settings):
        *self.predators, self.prey = map(tuple, bodies.tolist())
        self.settings, self.steps = settings, 0
        self.grid = set(product(range(settings.size), repeat=2))
        self.seen = {cell for place in self.predators for cell in self.window(place)} & self.grid

    def window(self, place):
        reach = range(-self.settings.vision, self.settings.vision + 1)
        return [(place[0] + down, place[1] + right) for down in reach for right in reach]

    def gap(self, place):
        return abs(place[0] - self.prey[0]) + abs(place[1] - self.prey[1])

    def one_hot(self, place):
        return [index == axis for axis in place for index in range(self.settings.size)]

    def observations(self):
        def shown(cell):
            return [cell not in self.grid, cell == self.prey, self.predators.count(cell)]

        places = self.predators + [self.prey] * self.settings.talking_prey
        return [self.one_hot(at) + [x for cell in self.window(at) for x in shown(cell)] for at in places]

    def state(self):
        gaps = np.array([self.gap(place) for place in self.predators]) / self.settings.size
        search = [self.prey in self.seen, len(self.seen) / len(self.grid)]
        return [*self.one_hot(self.prey), *search, np.mean(gaps == 0), gaps.mean(), gaps.max()]

    def step(self, actions):
        settings, found, shaping = self.settings, self.prey in self.seen, []
        self.steps += 1
        for i, place in enumerate(self.predators):
            goal = (place[0] + MOVES[actions[i]][0], place[1] + MOVES[actions[i]][1])
            self.predators[i] = now = goal if goal in self.grid and place != self.prey else place
            if found:
                shaping.append(settings.approach_bonus * (self.gap(place) - self.gap(now)))
            else:
                new = (set(self.window(now)) & self.grid) - self.seen
                self.seen |= new
                shaping.append(settings.explore_bonus * len(new) / (2 * settings.vision + 1))
        there = self.predators.count(self.prey)
        shaping = [paid - settings.clock_cost * (there < len(self.predators)) for paid in shaping]
        prize = {"mixed": 0, "cooperative": 0.05 * there, "competitive": 0.05 / max(there, 1)}[settings.mode]
        rewards = [prize if place == self.prey else -0.05 for place in self.predators]
        if settings.talking_prey:
            rewards, shaping = [*rewards, 0 if there else 0.05], [*shaping, 0]
        won = settings.mode == "mixed" and there == len(self.predators)
        return rewards, shaping, won, won or self.steps == settings.max_steps


@pytest.mark.parametrize(
    "settings",
    [
        {"level": "easy", "size": 3, "clock_cost": 0.2},
        {"size": 5, "mode": "cooperative", "talking_prey": True, "clock_cost": 0.1},
        {"size": 7, "vision": 2, "n_agents": 2, "mode": "competitive", "approach_bonus": 0.3},
    ],
)
def test_random_play_follows_the_slow_rules(settings):
    game, random, arrivals = started(4, **settings), np.random.default_rng(0), 0
    slow = [SlowGame(bodies, game.settings) for bodies in game.world["bodies"]]
    for _ in range(100):
        view = game.view()
        for b, each in enumerate(slow):
            assert view.observations["predator"]["floats"][b].tolist() == each.observations()
            assert view.state[b] == pytest.approx(np.array(each.state()))
            assert view.acts[b].nonzero()[0].tolist() == [
                i for i, at in enumerate(each.predators) if at != each.prey
            ]
        actions = random.integers(5, size=view.acts.shape)
        outcome = move(game, actions)
        game.reset(outcome.done)
        for b, each in enumerate(slow):
            rewards, shaping, won, done = each.step(actions[b])
            assert outcome.rewards[b] == pytest.approx(rewards) and outcome.shaping[b] == pytest.approx(
                shaping
            )
            assert (outcome.terminated[b] == won).all() and outcome.done[b] == done
            if done:
                arrivals += (there := each.predators.count(each.prey))
                assert outcome.metrics["predators_arrived"][b] == there / len(each.predators)
                slow[b] = SlowGame(game.world["bodies"][b], game.settings)
    assert arrivals


def test_all_start_on_distinct_uniform_cells():
    cells = started(5000, level="easy").world["bodies"] @ [5, 1]
    assert (np.diff(np.sort(cells)) > 0).all()
    for body in cells.T:
        assert np.abs(np.bincount(body, minlength=25) - 200).max() < 60


def mean_length(game, policy):
    lengths = np.zeros(game.games)
    for step in range(1, game.spec.max_steps + 1):
        lengths[move(game, policy()).done & (lengths == 0)] = step
    return lengths.mean()


@pytest.mark.parametrize(("level", "steps"), [("easy", 19.85), ("medium", 40), ("hard", 80)])
def test_random_play_nearly_always_runs_out_of_time(level, steps):
    game, random = started(4000 if level == "easy" else 300, level=level), np.random.default_rng(0)
    length = mean_length(game, lambda: random.integers(5, size=game.view().acts.shape))
    print(f"{level}: {length:.2f} steps")
    assert length == pytest.approx(steps, abs=0.07)


def towards(game, goals):
    rows, columns = np.moveaxis(goals - game.world["bodies"][:, :-1], 2, 0)
    return np.select([rows < 0, rows > 0, columns < 0, columns > 0], [UP, DOWN, LEFT, RIGHT], STAY)


def test_a_team_that_knows_the_prey_takes_as_long_as_its_farthest_member():
    game = started(200, level="hard")
    prey = game.world["bodies"][:, -1:]
    farthest = np.abs(game.world["bodies"] - prey).sum(2).max(1).mean()
    assert mean_length(game, lambda: towards(game, prey)) == farthest


def test_the_spaces_are_the_same_at_every_team_size():
    small, large = (PredatorPrey(1, n_agents=n).spec for n in (1, 99))
    assert small.kinds[0].observation_space == large.kinds[0].observation_space
    assert small.state_size == large.state_size
    with pytest.raises(InputError, match=r"100 predators .* raise env\.size"):
        parallel_env(n_agents=100)
