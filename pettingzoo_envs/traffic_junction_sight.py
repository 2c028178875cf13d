"""What the junction's cars observe."""

import numpy as np

from .batched_game import Batch
from .compiling import rule
from .traffic_junction_cars import RANKED, TOTAL, Car, count
from .traffic_junction_roads import Roads

OWN_BITS = 4  # CommNet: alone, first, second or later on its cell. IC3Net: gas or brake, and two unused
CELL_BITS = 4  # CommNet: the next moves of the others there. IC3Net: at least 1, 2, 3, 4 others there


@rule
def see(car: Car, crowd: np.ndarray, roads: Roads, ic3net: bool, bits: np.ndarray) -> None:
    """Set a car's bits: its cell in the tile, its route, OWN_BITS, and CELL_BITS per cell of its window."""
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
