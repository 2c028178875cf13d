"""The junction against known figures, cases worked out by hand, and a slow version of its rules."""

from dataclasses import dataclass

import numpy as np
import pytest

from huddle.pettingzoo_envs.traffic_junction_roads import list_routes
from huddle.pettingzoo_envs.traffic_junction_v0 import TrafficJunction

GAS, BRAKE = 0, 1
SIX_SETTINGS = [(level, rules) for rules in ("commnet", "ic3net") for level in ("easy", "medium", "hard")]


def started(games=1, **settings):
    game = TrafficJunction(games, **settings)
    game.seed(np.arange(games, dtype=np.uint64))
    game.reset(np.ones(games, bool))
    return game


def step(game, actions):
    return game.step({"car": {"discrete": np.broadcast_to(actions, game.view().acts.shape)[..., None]}})


def play(game, action):
    for _ in range(game.spec.max_steps):
        outcome = step(game, action)
    assert outcome.done.all()
    return {name: float(values.mean()) for name, values in outcome.metrics.items()}


# Failure rates from an independent simulation of the released games, 4,000 episodes each.
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"level": "easy"}, 0.758),
        ({"level": "medium"}, 0.972),
        ({"level": "hard"}, 0.648),
        ({"level": "hard", "arrival_rate": 0.1}, 0.979),
        ({"level": "easy", "rules": "ic3net"}, 0.724),
        ({"level": "medium", "rules": "ic3net"}, 0.969),
        ({"level": "hard", "rules": "ic3net"}, 0.844),
        ({"level": "hard", "rules": "ic3net", "max_steps": 80}, 0.928),
    ],
    ids=str,
)
def test_never_braking_fails_at_the_known_rate(settings, expected):
    metrics = play(started(10_000, **settings), GAS)
    print(f"\n{settings}: {metrics['failure_rate']:.1%} failures, {metrics['cars_completed']:.1f} cars")
    standard_error = np.sqrt(expected * (1 - expected) * (1 / 4_000 + 1 / 10_000))
    assert metrics["failure_rate"] == pytest.approx(expected, abs=3 * standard_error)
    assert metrics["success_rate"] == pytest.approx(1 - metrics["failure_rate"])


def test_routes_have_the_published_lengths():
    def lengths(level, rules="commnet"):
        return [len(route) for route in list_routes(level, rules)]

    assert lengths("easy") == [7] * 4
    assert lengths("medium") == [14, 13, 15] * 4
    assert lengths("hard")[:14] == [11, 19, 18, 26, 25, 17, 16, 9, 17, 18, 26, 27, 19, 20]
    assert len({tuple(route) for route in list_routes("hard", "ic3net")}) == 56
    assert [route[-1] for route in list_routes("easy", "ic3net")] == [(6, 3), (3, 6)]


@pytest.mark.parametrize(
    ("rules", "rewards"),
    [
        # Six moves to the last cell. The slot is refilled at once, so the sixth is charged age 0.
        ("commnet", [-0.01, -0.02, -5.03, -0.04, -0.05, 0]),
        # A seventh move leaves the road, for nothing.
        ("ic3net", [-0.01, -0.02, -10.03, -0.04, -0.05, -0.06, 0]),
    ],
)
def test_two_cars_meet_in_the_middle(rules, rewards):
    game = started(50, level="easy", rules=rules, n_agents=2, arrival_rate=1)
    step(game, GAS)
    routes = list_routes("easy", rules)
    part_again = [routes[a][-1] != routes[b][-1] for a, b in game.world["cars"]["route"]]
    assert any(part_again)
    for number, reward in enumerate(rewards, 1):
        outcome = step(game, GAS)
        assert outcome.rewards[part_again] == pytest.approx(reward)
        assert (outcome.terminated == (number == len(rewards))).all()
    assert game.view().first.all()


@pytest.mark.parametrize(
    ("rules", "max_steps", "team_return", "collisions"),
    [
        ("commnet", 2, -0.02, 0),  # a step of grace
        ("commnet", 3, -0.07 - 10, 1),
        ("ic3net", 2, -0.02 - 20, 1),  # the new car never acts, yet its share is paid
        ("ic3net", 3, -0.07 - 40, 2),
    ],
)
def test_a_car_arrives_on_a_parked_one(rules, max_steps, team_return, collisions):
    game = started(level="easy", rules=rules, n_agents=3, arrival_rate=1, max_steps=max_steps)
    total = 0
    for _ in range(max_steps):
        outcome = step(game, BRAKE)
        total += outcome.rewards.sum()
    assert total == pytest.approx(team_return)
    assert outcome.metrics["collisions"] == collisions


def test_the_curriculum_ramps_the_arrivals():
    def arrivals(progress, **settings):
        game = started(4_000, **settings)
        game.set_progress(progress)
        step(game, GAS)
        return game.view().acts.sum() / (4_000 * 4)

    rates = [arrivals(progress) for progress in (0, 0.2, 0.4, 0.6, 1)]
    assert rates == pytest.approx([0.03, 0.03, 0.115, 0.2, 0.2], abs=0.01)
    assert arrivals(0, curriculum=False) == rates[-1]
    assert [arrivals(p, ramp_start=0.5, ramp_end=0.5) for p in (0.49, 0.5)] == [rates[0], rates[-1]]


def test_arrivals_favour_no_slot_and_no_route():
    game = started(10_000)
    step(game, GAS)
    acts = game.view().acts
    assert acts.mean(axis=0) == pytest.approx(0.08, rel=0.15)
    assert np.bincount(game.world["cars"]["route"][acts]) / acts.sum() == pytest.approx(1 / 12, rel=0.15)


@dataclass
class SlowCar:
    route: int
    path: list
    place: int = 0
    age: int = 0
    braked: bool = False
    owed: float = 0

    @property
    def point(self):
        return self.path[self.place]

    @property
    def move(self):
        place = min(self.place, len(self.path) - 2)
        return tuple(np.subtract(self.path[place + 1], self.path[place]))


class SlowJunction:
    """The rules with cars compared in pairs. It is told who arrives."""

    def __init__(self, level, rules, vision):
        self.routes, self.ic3net, self.vision = list_routes(level, rules), rules == "ic3net", vision
        self.road = sorted({point for route in self.routes for point in route})
        self.cars, self.collisions, self.completed = {}, 0, 0

    def colliding(self):
        points = [car.point for car in self.cars.values()]
        self.collisions += len({point for point in points if points.count(point) > 1})
        return [slot for slot, car in self.cars.items() if points.count(car.point) > 1]

    def step(self, actions, arrivals):
        rewards = np.zeros(len(actions))
        for slot, car in self.cars.items():
            car.age, car.braked = car.age + 1, actions[slot] == BRAKE
            car.place += not car.braked
            rewards[slot], car.owed = car.owed - 0.01 * car.age, 0
        if not self.ic3net:
            rewards[self.colliding()] -= 5
        left = [slot for slot, car in self.cars.items() if car.place == len(car.path) - 1 + self.ic3net]
        for slot in left:
            age = self.cars.pop(slot).age
            rewards[slot] += 0.01 * age * (self.ic3net or slot in arrivals)
        self.completed += len(left)
        assert not arrivals.keys() & self.cars.keys()
        self.cars |= {slot: SlowCar(route, self.routes[route]) for slot, route in arrivals.items()}
        for slot in self.colliding() if self.ic3net else ():
            if slot in arrivals:
                self.cars[slot].owed = -10
            else:
                rewards[slot] -= 10
        return rewards, left

    def observe(self, slot):
        car = self.cars[slot]
        bits = [point == car.point for point in self.road]
        bits += [route == car.route for route in range(len(self.routes))]
        sharing = sorted(other for other in self.cars if self.cars[other].point == car.point)
        rank = min(sharing.index(slot) + 1, 3) if len(sharing) > 1 else 0
        bits += [k == (car.braked if self.ic3net else rank) for k in range(4)]
        (y, x), (dy, dx) = car.point, car.move
        span = range(-self.vision, self.vision + 1)
        for ahead in reversed(span):
            for right in span:
                point = (y + ahead * dy + right * dx, x + ahead * dx - right * dy)
                moves = [
                    other.move for other in self.cars.values() if other is not car and other.point == point
                ]
                if self.ic3net:
                    bits += [len(moves) > k for k in range(4)]
                else:
                    bits += [move in moves for move in ((dy, dx), (dx, -dy), (-dy, -dx), (-dx, dy))]
        return bits


@pytest.mark.parametrize("vision", [0, 1, 2])
@pytest.mark.parametrize(("level", "rules"), SIX_SETTINGS)
def test_random_play_matches_the_slow_rules(level, rules, vision):
    game = started(2, level=level, rules=rules, vision=vision, arrival_rate=0.4, max_steps=60)
    slow, random = SlowJunction(level, rules, vision), np.random.default_rng(vision)
    for _ in range(60):
        actions = (random.random(game.view().acts.shape) < 0.3).astype(int)
        outcome, view = step(game, actions), game.view()
        arrivals = {slot: game.world["cars"]["route"][1, slot] for slot in np.flatnonzero(view.first[1])}
        rewards, left = slow.step(actions[1], arrivals)
        if outcome.done[1]:
            debts = sum(car.owed for car in slow.cars.values())
            assert outcome.rewards[1].sum() == pytest.approx(rewards.sum() + debts, abs=1e-4)
        else:
            np.testing.assert_allclose(outcome.rewards[1], rewards, atol=1e-5)
        assert np.flatnonzero(outcome.terminated[1]).tolist() == sorted(left)
        assert np.flatnonzero(view.acts[1]).tolist() == sorted(slow.cars)
        for slot, car in slow.cars.items():
            assert tuple(view.positions[1, slot]) == car.point
            assert view.observations["car"]["bits"][1, slot].tolist() == slow.observe(slot)
    assert outcome.metrics["collisions"][1] == slow.collisions > 0
    assert outcome.metrics["cars_completed"][1] == slow.completed > 0


@pytest.mark.parametrize("cars", [1, 10, 14, 37, 10_000])
def test_the_city_starts_full_and_has_the_medium_junctions_spaces(cars):
    game = started(2, level="city", n_agents=cars)
    assert game.view().acts.all() and game.view().first.all()
    assert len(np.unique(game.view().positions[1], axis=0)) == cars
    assert game.spec.kinds[0].observation_space == TrafficJunction(1).spec.kinds[0].observation_space


def test_the_citys_curriculum_opens_slots():
    game = TrafficJunction(1, level="city", n_agents=100)
    for progress, cars in [(0, 30), (0.4, 65), (1, 100)]:
        game.set_progress(progress)
        game.reset(np.ones(1, bool))
        assert game.view().acts.sum() == cars


def test_city_figures_per_car_do_not_depend_on_its_size():
    small, large = (play(started(20_000 // n, level="city", n_agents=n), GAS) for n in (20, 10_000))
    print(f"\n20 cars: {small}\n10,000 cars: {large}")
    for name in ("safe_trips_per_car", "trips_per_car", "collisions_per_trip"):
        assert small[name] == pytest.approx(large[name], rel=0.08)


def test_parking_scores_nothing_in_the_city():
    game = started(level="city")
    assert step(game, BRAKE).rewards == pytest.approx(-0.2)
    metrics = play(game, BRAKE)
    assert metrics["collisions"] == metrics[game.spec.main_metric] == 0


@pytest.mark.parametrize("cars", [10, 20, 70])
def test_city_cars_cross_into_the_next_tile(cars):
    game = started(20, level="city", n_agents=cars)
    columns, tiles, crossings = game.roads.columns, cars // 10, 0

    def on_ring(points):
        row, column = points.astype(int).T
        return np.stack([(row // 14 * columns + column // 14) % tiles, row % 14, column % 14], axis=1)

    for _ in range(40):
        before, acted = game.view().positions.copy(), game.view().acts.copy()
        drove = acted & ~step(game, GAS).terminated
        before, after = before[drove], game.view().positions[drove]
        neighbours = [on_ring(before + move) for move in ((1, 0), (0, 1), (-1, 0), (0, -1))]
        assert (np.array(neighbours) == on_ring(after)).all(axis=2).any(axis=0).all()
        crossings += (np.abs(before % 14 - after % 14) == 13).sum()
    assert crossings > 10 * cars


@pytest.mark.parametrize("cars", [10, 20, 1_000])
def test_city_cars_see_enough_to_avoid_every_collision(cars):
    game = started(2_000 // cars, level="city", n_agents=cars)
    for _ in range(40):
        window = game.view().observations["car"]["bits"][..., -36:].reshape(game.games, cars, 3, 3, 4)
        car_ahead, crossing_from_left = window[:, :, 0, 1].any(axis=-1), window[:, :, 0, 0, 1]
        outcome = step(game, car_ahead | crossing_from_left)
    print(f"\n{cars} cars: {outcome.metrics['safe_trips_per_car'].mean():.2f} safe trips per car")
    assert not outcome.metrics["collisions"].any()
    assert outcome.metrics["safe_trips_per_car"].mean() > 1
