"""How the junction's cars arrive and drive. One game's `cars` is CAR [N].

`crowd` (int32 [cells, 6]) counts the cars on each cell, so that no rule compares cars in pairs. It is filled
and emptied within a step, so all games share one.
"""

from typing import Any

import numpy as np

from .compiling import rule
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
TOTAL, RANKED = 4, 5  # columns of `crowd`, after one for each heading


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
    car["place"] = below(stream, int(roads.lengths[car["route"]]) - 1) if anywhere else 0
    locate(car, roads)
    if crowd[car["cell"], TOTAL] == 0:
        put_on_road(car, crowd, uniform(stream) < 0.5)
