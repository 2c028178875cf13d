"""The traffic junction's rules, for one game: `cars` is CAR [N] and `tally` is int64 [3].

`crowd` (uint16 [cells, 6]) counts the cars on each cell, so that no rule compares cars in pairs. It is filled
and emptied within a step, so all games share one.
"""

from typing import Any, NamedTuple

import numpy as np

from .batched_game import Batch
from .compiling import kernel, rule
from .random_stream import below, uniform
from .traffic_junction_roads import Roads

Car = Any  # one record of CAR
CAR = np.dtype(
    [
        ("tile", np.int32),
        ("route", np.int32),
        ("place", np.int32),  # how far along the route
        ("cell", np.int32),
        ("heading", np.int32),
        ("age", np.int32),
        ("owed", np.float32),  # the reward for arriving on top of another car, paid at its first step
        ("on_road", np.bool_),
        ("last_tile", np.bool_),  # its trip ends with this route
        ("braked", np.bool_),
        ("crashed", np.bool_),  # at any time in this trip
    ],
    align=True,
)
GAS, BRAKE = 0, 1
TOTAL, RANKED = 4, 5  # columns of `crowd`, after one for each heading
COLLISIONS, TRIPS, SAFE_TRIPS = 0, 1, 2  # entries of `tally`
OWN_BITS = 4  # CommNet: alone, first, second or later on its cell. IC3Net: gas or brake, and two unused
CELL_BITS = 4  # CommNet: the next moves of the others there. IC3Net: at least 1, 2, 3, 4 others there
AGE_REWARD, CITY_BRAKE_REWARD = -0.01, -0.2


class Traffic(NamedTuple):
    """The settings that the rules read."""

    ic3net: bool
    city: bool
    max_steps: int
    rate: float  # the arrival rate at this point of the curriculum
    open_slots: int  # the cars that the city holds at this point of the curriculum


@rule
def locate(car: Car, roads: Roads) -> None:
    car["cell"] = car["tile"] * roads.tile_cells + roads.cells[car["route"], car["place"]]
    car["heading"] = roads.headings[car["route"], car["place"]]


@rule
def count(car: Car, crowd: np.ndarray, change: int) -> None:
    crowd[car["cell"], car["heading"]] += change
    crowd[car["cell"], TOTAL] += change


@rule
def put_on_road(car: Car, crowd: np.ndarray, last_tile: bool) -> None:
    """Begin the life of a car that has been located."""
    car["age"], car["owed"] = 0, 0.0
    car["on_road"], car["last_tile"], car["braked"], car["crashed"] = True, last_tile, False, False
    count(car, crowd, 1)


@rule
def end_trip(car: Car, tally: np.ndarray) -> None:
    car["on_road"] = False
    tally[TRIPS] += 1
    tally[SAFE_TRIPS] += not car["crashed"]


@rule
def drive(car: Car, roads: Roads, stream: np.ndarray) -> bool:
    """Move one cell on. False if that leaves the road."""
    if car["place"] < roads.lengths[car["route"]] - 1:
        car["place"] += 1
    elif car["last_tile"]:
        return False
    else:
        car["tile"] = (car["tile"] + roads.onward[car["heading"], 0]) % roads.tiles
        car["route"] = roads.onward[car["heading"], 1] + below(stream, roads.choices)
        car["place"], car["last_tile"] = 0, uniform(stream) < 0.5
    locate(car, roads)
    return True


@rule
def arrive_at_junction(
    cars: np.ndarray, crowd: np.ndarray, roads: Roads, rate: float, stream: np.ndarray
) -> None:
    """Each entry in turn may put a car in a random free slot, whether or not its cell is taken."""
    free = 0
    for car in cars:
        free += not car["on_road"]
    for entry in range(roads.entries):
        if free and uniform(stream) < rate:
            slot, skip = 0, below(stream, free)
            while cars[slot]["on_road"] or skip:
                skip -= not cars[slot]["on_road"]
                slot += 1
            car = cars[slot]
            car["tile"], car["place"] = 0, 0
            car["route"] = entry * roads.choices + below(stream, roads.choices)
            locate(car, roads)
            put_on_road(car, crowd, True)
            free -= 1


@rule
def arrive_in_city(car: Car, crowd: np.ndarray, roads: Roads, anywhere: bool, stream: np.ndarray) -> None:
    """Draw an entry, or any point of a route, and put the car there if that cell is empty."""
    car["tile"], car["route"] = below(stream, roads.tiles), below(stream, len(roads.lengths))
    car["place"] = below(stream, roads.lengths[car["route"]] - 1) if anywhere else 0
    locate(car, roads)
    if crowd[car["cell"], TOTAL] == 0:
        put_on_road(car, crowd, uniform(stream) < 0.5)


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
def see(car: Car, crowd: np.ndarray, roads: Roads, ic3net: bool, bits: np.ndarray) -> None:
    """Set one car's bits: its cell in the tile, its route, OWN_BITS, and CELL_BITS for each cell of its window."""
    cell, heading = car["cell"], car["heading"]
    local = roads.cells[car["route"], car["place"]]
    bits[local] = 1
    bits[roads.tile_cells - 1 + car["route"]] = 1
    start = roads.tile_cells - 1 + len(roads.lengths)
    if ic3net:
        bits[start + car["braked"]] = 1
    else:
        crowd[cell, RANKED] += 1  # cars are seen in the order of their slots
        bits[start + (min(int(crowd[cell, RANKED]), 3) if crowd[cell, TOTAL] > 1 else 0)] = 1
    start += OWN_BITS

    count(car, crowd, -1)
    for offset in roads.window[local, heading]:
        seen = cell - local + offset
        if seen >= len(crowd):
            seen -= len(crowd)
        if crowd[seen, TOTAL]:
            for k in range(CELL_BITS):
                bits[start + k] = crowd[seen, TOTAL] > k if ic3net else crowd[seen, (heading + k) & 3] > 0
        start += CELL_BITS
    count(car, crowd, 1)


@rule
def observe(batch: Batch, b: int, cars: np.ndarray, crowd: np.ndarray, roads: Roads, ic3net: bool) -> None:
    """Write the game's view, and empty `crowd`."""
    for slot, car in enumerate(cars):
        bits = batch.observations[b, slot]
        for k in range(len(bits)):
            bits[k] = 0
        batch.acts[b, slot] = car["on_road"]
        batch.first[b, slot] = car["on_road"] and car["age"] == 0
        row = column = 0
        if car["on_road"]:
            see(car, crowd, roads, ic3net, bits)
            local = roads.cells[car["route"], car["place"]]
            tile_row = car["tile"] // roads.columns if car["tile"] else 0
            row = tile_row * roads.side + roads.points[local, 0]
            column = (car["tile"] - tile_row * roads.columns) * roads.side + roads.points[local, 1]
        batch.positions[b, slot, 0], batch.positions[b, slot, 1] = row, column
    for car in cars:
        for k in range(RANKED + 1):
            crowd[car["cell"], k] = 0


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
    """One step up to the arrivals. CommNet's cars leave on reaching their last cell, IC3Net's on driving off it."""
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


METRICS = ("success_rate", "failure_rate", "cars_completed", "collisions")
CITY_METRICS = ("safe_trips_per_car", "trips_per_car", "collisions_per_trip")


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
) -> None:
    for b in range(len(actions)):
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
