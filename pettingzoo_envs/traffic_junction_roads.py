"""The junction's maps, and the tables that the rules look cells up in.

A map is made of square tiles: one for a junction, many for the city. Only road cells are numbered, tile after
tile, and each tile ends with one spare cell for everything off the road. Points are (row, column).
"""

from itertools import pairwise
from math import isqrt
from typing import NamedTuple

import numpy as np

Point = tuple[int, int]
Route = list[Point]

HEADINGS = ((1, 0), (0, -1), (-1, 0), (0, 1))  # down, left, up, right: each a right turn from the one before
CARS_PER_TILE = 10  # in the city; the medium junction's cap

SIDES = {"easy": 7, "medium": 14, "hard": 18}
# Entry -> the waypoints of each of its routes. Medium and hard are these, turned four ways.
WAYPOINTS: dict[str, dict[Point, list[Route]]] = {
    "easy": {
        (0, 3): [[(6, 3)], [(3, 3), (3, 6)]],
        (3, 0): [[(3, 6)], [(3, 3), (6, 3)]],
    },
    "medium": {
        (0, 6): [[(13, 6)], [(6, 6), (6, 0)], [(7, 6), (7, 13)]],
    },
    "hard": {
        (5, 0): [
            [(5, 5), (0, 5)],
            [(5, 13), (0, 13)],
            [(5, 17)],
            [(5, 4), (13, 4), (13, 17)],
            [(5, 12), (17, 12)],
            [(5, 4), (17, 4)],
            [(5, 4), (12, 4), (12, 0)],
        ],
        (0, 4): [
            [(4, 4), (4, 0)],
            [(12, 4), (12, 0)],
            [(17, 4)],
            [(5, 4), (5, 12), (17, 12)],
            [(13, 4), (13, 17)],
            [(5, 4), (5, 17)],
            [(5, 4), (5, 13), (0, 13)],
        ],
    },
}
# The order in which entries are offered a car. It matters when the road is nearly full.
ENTRIES: dict[tuple[str, str], list[Point]] = {
    ("easy", "commnet"): [(0, 3), (3, 0)],
    ("easy", "ic3net"): [(0, 3), (3, 0)],
    ("medium", "commnet"): [(0, 6), (6, 13), (7, 0), (13, 7)],
    ("medium", "ic3net"): [(0, 6), (13, 7), (7, 0), (6, 13)],
    ("hard", "commnet"): [(5, 0), (0, 4), (0, 12), (4, 17), (17, 5), (13, 0), (12, 17), (17, 13)],
    ("hard", "ic3net"): [(0, 4), (0, 12), (5, 0), (13, 0), (17, 5), (17, 13), (4, 17), (12, 17)],
}


class Roads(NamedTuple):
    """R routes of at most L cells, grouped by entry; C road cells in a tile; W cells in a car's window."""

    cells: np.ndarray  # int32 [R, L]: the route's cells within a tile
    headings: np.ndarray  # int32 [R, L]: the way that a car leaves each of them
    lengths: np.ndarray  # int32 [R]
    onward: np.ndarray  # int32 [4, 2], by heading: tiles ahead to the next one, and its entry's first route
    window: (
        np.ndarray
    )  # int32 [C, 4, W]: the cells seen from a cell and heading, counted from its tile's first
    points: np.ndarray  # int32 [C, 2]
    entries: int
    choices: int  # routes for each entry
    tile_cells: int  # C + 1
    side: int
    tiles: int
    columns: int  # tiles in a row of the city


def list_routes(level: str, rules: str) -> list[Route]:
    """Every route, cell by cell, in the order of their entries."""
    side = SIDES[level]
    routes = [_walk([entry, *way]) for entry, ways in WAYPOINTS[level].items() for way in ways]
    if level != "easy":
        for route in routes.copy():
            for _ in range(3):
                route = [(column, side - 1 - row) for row, column in route]
                routes.append(route)
    elif rules == "ic3net":
        routes = routes[::2]  # straight on only
    return sorted(routes, key=lambda route: ENTRIES[level, rules].index(route[0]))


def build_roads(level: str, rules: str, vision: int, cars: int) -> Roads:
    """The city's tiles are medium junctions. They form a ring, laid out in rows, so that no road ends."""
    city = level == "city"
    level = "medium" if city else level
    tiles = max(1, (cars + CARS_PER_TILE // 2) // CARS_PER_TILE) if city else 1
    columns = isqrt(tiles - 1) + 1
    side, routes = SIDES[level], list_routes(level, rules)
    numbers = {
        point: cell for cell, point in enumerate(sorted({point for route in routes for point in route}))
    }
    off_road, entries = len(numbers), len(ENTRIES[level, rules])

    cells, headings = np.zeros((2, len(routes), max(map(len, routes))), np.int32)
    onward = np.zeros((4, 2), np.int32)
    for index, route in reversed(list(enumerate(routes))):
        moves = [HEADINGS.index((b[0] - a[0], b[1] - a[1])) for a, b in pairwise(route)]
        cells[index, : len(route)] = [numbers[point] for point in route]
        headings[index, : len(route)] = [*moves, moves[-1]]
        down, right = HEADINGS[moves[0]]
        onward[moves[0]] = (down * columns + right) % tiles, index

    def number(row: int, column: int) -> int:
        if not city:
            return numbers.get((row, column), off_road)
        tile = (row // side * columns + column // side) % tiles
        return tile * (off_road + 1) + numbers.get((row % side, column % side), off_road)

    # A window is read like a page, with the car driving up it.
    span = range(-vision, vision + 1)
    turned = [[(-i * dy + j * dx, -i * dx - j * dy) for i in span for j in span] for dy, dx in HEADINGS]
    window = [[[number(y + i, x + j) for i, j in offsets] for offsets in turned] for y, x in numbers]
    return Roads(
        cells=cells,
        headings=headings,
        lengths=np.array([len(route) for route in routes], np.int32),
        onward=onward,
        window=np.array(window, np.int32),
        points=np.array(list(numbers), np.int32),
        entries=entries,
        choices=len(routes) // entries,
        tile_cells=off_road + 1,
        side=side,
        tiles=tiles,
        columns=columns,
    )


def _walk(waypoints: Route) -> Route:
    route = waypoints[:1]
    for goal in waypoints[1:]:
        while route[-1] != goal:
            row, column = route[-1]
            route.append((row + int(np.sign(goal[0] - row)), column + int(np.sign(goal[1] - column))))
    return route
