"""The traffic junction's step: its order, its rewards and its metrics. One game's `tally` is int64 [3]."""

from typing import NamedTuple

import numpy as np

from .batched_game import Batch
from .compiling import kernel, rule
from .random_stream import uniform
from .traffic_junction_cars import TOTAL, Car, arrive_at_junction, arrive_in_city, count, drive
from .traffic_junction_roads import Roads
from .traffic_junction_sight import observe

GAS, BRAKE = 0, 1
AGE_REWARD, CITY_BRAKE_REWARD = -0.01, -0.2
COLLISIONS, TRIPS, SAFE_TRIPS = 0, 1, 2  # entries of `tally`
METRICS = ("success_rate", "failure_rate", "cars_completed", "collisions")
CITY_METRICS = ("safe_trips_per_car", "trips_per_car", "collisions_per_trip")


class Traffic(NamedTuple):
    """The settings that the rules read."""

    ic3net: bool
    city: bool
    max_steps: int
    rate: float  # the arrival rate at this point of the curriculum
    open_slots: int  # the cars that the city holds at this point of the curriculum


@rule
def end_trip(car: Car, tally: np.ndarray) -> None:
    car["on_road"] = False
    tally[TRIPS] += 1
    tally[SAFE_TRIPS] += not car["crashed"]


@rule
def collide(
    cars: np.ndarray, crowd: np.ndarray, tally: np.ndarray, rewards: np.ndarray, reward: float
) -> None:
    """Charge each car that shares its cell. A shared cell counts as one collision."""
    collisions = 0.0
    for slot, car in enumerate(cars):
        if car["on_road"] and crowd[car["cell"], TOTAL] > 1:
            car["crashed"] = True
            collisions += 1 / crowd[car["cell"], TOTAL]
            if car["age"]:
                rewards[slot] += reward
            else:
                car["owed"] = reward
    tally[COLLISIONS] += int(collisions + 0.5)


@rule
def settle_debts(cars: np.ndarray, rewards: np.ndarray) -> None:
    """A car that arrives in the last step never acts, so the car that blocked its entry pays for both."""
    for car in cars:
        if car["on_road"] and car["owed"]:
            for slot, other in enumerate(cars):
                if other["on_road"] and other["age"] and other["cell"] == car["cell"]:
                    rewards[slot] += car["owed"]
                    break


@rule
def move_cars(
    batch: Batch,
    b: int,
    cars: np.ndarray,
    tally: np.ndarray,
    crowd: np.ndarray,
    roads: Roads,
    traffic: Traffic,
    actions: np.ndarray,
) -> None:
    """A step up to the arrivals. CommNet's cars leave at their last cell, IC3Net's by driving off it."""
    rewards = batch.rewards[b]
    for slot, car in enumerate(cars):
        rewards[slot] = 0
        if car["on_road"]:
            car["age"] += 1
            car["braked"] = actions[slot, 0] != GAS
            if car["braked"] or drive(car, roads, batch.streams[b]):
                count(car, crowd, 1)
                rewards[slot], car["owed"] = car["owed"], 0.0
            else:
                end_trip(car, tally)
    if not traffic.ic3net:
        collide(cars, crowd, tally, rewards, -5.0)
        for car in cars:
            if car["on_road"] and car["last_tile"] and car["place"] == roads.lengths[car["route"]] - 1:
                count(car, crowd, -1)
                end_trip(car, tally)
    for slot, car in enumerate(cars):
        batch.terminated[b, slot] = batch.acts[b, slot] and not car["on_road"]
        batch.truncated[b, slot] = batch.done[b] and car["on_road"]


@rule
def charge_time(cars: np.ndarray, acted: np.ndarray, traffic: Traffic, rewards: np.ndarray) -> None:
    """Comes after the arrivals, as in the released games, where a slot refilled at once is charged age 0."""
    for slot, car in enumerate(cars):
        if acted[slot] and (car["on_road"] or not traffic.ic3net):
            rewards[slot] += CITY_BRAKE_REWARD * car["braked"] if traffic.city else AGE_REWARD * car["age"]


@rule
def report(tally: np.ndarray, slots: int, metrics: np.ndarray) -> None:
    """In the order of METRICS and, in the city, CITY_METRICS."""
    collisions, trips = tally[COLLISIONS], tally[TRIPS]
    metrics[0], metrics[1], metrics[2], metrics[3] = collisions == 0, collisions > 0, trips, collisions
    if len(metrics) > 4:
        metrics[4], metrics[5], metrics[6] = (
            tally[SAFE_TRIPS] / slots,
            trips / slots,
            collisions / max(trips, 1),
        )


@kernel
def start_games(
    batch: Batch,
    cars: np.ndarray,
    tallies: np.ndarray,
    crowd: np.ndarray,
    roads: Roads,
    traffic: Traffic,
    which: np.ndarray,
) -> None:
    """A junction starts empty, and the city full."""
    for b in range(len(which)):
        if which[b]:
            tallies[b, COLLISIONS] = tallies[b, TRIPS] = tallies[b, SAFE_TRIPS] = 0
            for slot, car in enumerate(cars[b]):
                car["on_road"] = False
                while traffic.city and slot < traffic.open_slots and not car["on_road"]:
                    arrive_in_city(car, crowd, roads, True, batch.streams[b])
            observe(batch, b, cars[b], crowd, roads, traffic.ic3net)


@kernel
def advance_games(
    batch: Batch,
    all_cars: np.ndarray,
    tallies: np.ndarray,
    crowd: np.ndarray,
    roads: Roads,
    traffic: Traffic,
    actions: np.ndarray,
    shaping: np.ndarray,
) -> None:
    for b in range(len(actions)):
        for slot in range(shaping.shape[1]):  # a training aid, against a team that settles for waiting
            shaping[b, slot] = -1.0 if batch.acts[b, slot] and actions[b, slot, 0] != GAS else 0.0
        cars, tally, stream, rewards = all_cars[b], tallies[b], batch.streams[b], batch.rewards[b]
        batch.done[b] = batch.steps[b] >= traffic.max_steps
        move_cars(batch, b, cars, tally, crowd, roads, traffic, actions[b])
        if traffic.city:
            for slot in range(traffic.open_slots):
                if not cars[slot]["on_road"] and uniform(stream) < traffic.rate:
                    arrive_in_city(cars[slot], crowd, roads, False, stream)
        else:
            arrive_at_junction(cars, crowd, roads, traffic.rate, stream)
        charge_time(cars, batch.acts[b], traffic, rewards)
        if traffic.ic3net:
            collide(cars, crowd, tally, rewards, -10.0)
        if batch.done[b]:
            settle_debts(cars, rewards)
            report(tally, len(cars), batch.metrics[b])
        observe(batch, b, cars, crowd, roads, traffic.ic3net)
