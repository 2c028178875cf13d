"""The traffic junction and the city."""

from itertools import product

import numpy as np

from ..traffic_junction_roads import HEADINGS
from ..traffic_junction_rules import COLLISIONS, TRIPS
from .canvas import INK, PAPER, RED, Colour, clear
from .captions import WIDTH, Key
from .painter import Painter

VERGE, TARMAC = (233, 242, 232), (205, 210, 219)
LEAST_CELL = 4  # pixels; of a city that would need smaller cells, only a corner is shown
# A car's outline and its marks, as (ahead, to the side) of its cell's middle.
BODY = np.array([(-0.42, -0.27), (0.2, -0.27), (0.46, 0), (0.2, 0.27), (-0.42, 0.27)])
BRAKE_LIGHT = np.array([(-0.48, -0.3), (-0.26, -0.3), (-0.26, 0.3), (-0.48, 0.3)])
WINDSCREEN = np.array([(0.02, -0.18), (0.16, -0.18), (0.3, 0), (0.16, 0.18), (0.02, 0.18), (0.13, 0)])
TURNS = [np.array([(down, across), (across, -down)]) for down, across in HEADINGS]


class JunctionPainter(Painter):
    title, agent_name, radius = "Traffic junction", "car", 0.4
    keys = (Key("line", RED, "braking"), Key("burst", RED, "collision"), Key("disc", INK, "damaged"))

    def default_width(self) -> int:
        return WIDTH if self.game.roads.tiles == 1 else 2 * WIDTH

    def extent(self) -> tuple[float, float]:
        roads = self.game.roads
        self.columns = min(roads.columns, self.width // (LEAST_CELL * roads.side))
        self.rows = min(-(-roads.tiles // roads.columns), self.columns)
        self.tiles = [
            (row, column)
            for row, column in product(range(self.rows), range(self.columns))
            if row * roads.columns + column < roads.tiles
        ]
        if self.settings.level == "city":
            part = f"{len(self.tiles):,} of " * (len(self.tiles) < roads.tiles)
            self.title = f"City: {part}{roads.tiles:,} junction{'s' * (roads.tiles > 1)}"
        return self.rows * roads.side, self.columns * roads.side

    def draw_ground(self) -> None:
        """Every map's roads are whole rows, and the same columns."""
        canvas, side = self.canvas, self.game.roads.side
        is_road = np.bincount(self.game.roads.points[:, 0], minlength=side) == side
        lanes = is_road.nonzero()[0].tolist()
        dividers = [lane + 0.5 for lane in lanes if lane + 1 in lanes] if canvas.unit >= 8 else []
        for tile in self.tiles:
            corner, middle = np.array(tile) * side, (side - 1) / 2
            canvas.box(corner + middle, side, side, VERGE)
            for lane in lanes:
                canvas.box(corner + np.array([lane, middle]), 1, side, TARMAC)
                canvas.box(corner + np.array([middle, lane]), side, 1, TARMAC)
            for divider, along in product(dividers, (~is_road).nonzero()[0]):
                canvas.box(corner + np.array([divider, along]), 0.06, 0.5, PAPER)
                canvas.box(corner + np.array([along, divider]), 0.5, 0.06, PAPER)

    def shown(self) -> np.ndarray:
        return self.game.batch.acts[0]

    def draw_agent(self, slot: int, place: np.ndarray, colour: Colour) -> None:
        car, canvas = self.world("cars")[slot], self.canvas
        turn, colour = TURNS[car["heading"]], INK if car["crashed"] else colour
        if canvas.unit < 8:
            canvas.square(place, 0.45, RED if car["braked"] else colour)
            return
        canvas.polygon(place + BODY @ turn, colour)
        canvas.polygon(place + WINDSCREEN @ turn, clear(PAPER, 0.85))
        if car["braked"]:
            canvas.polygon(place + BRAKE_LIGHT @ turn, RED)

    def draw_events(self) -> None:
        for place in self.collisions():
            self.canvas.burst(place, 0.8, RED)

    def collisions(self) -> np.ndarray:
        """[K, 2]. Under CommNet's rules, a car that has only just arrived collides with nobody yet."""
        cars = self.world("cars")
        counted = cars["on_road"] & ((cars["age"] > 0) | (self.settings.rules == "ic3net"))
        _, first, counts = np.unique(cars["cell"][counted], return_index=True, return_counts=True)
        return self.places()[counted][first[counts > 1]]

    def status(self) -> str:
        tally = self.world("tallies")
        return (
            f"cars {self.shown().sum():,}     completed {tally[TRIPS]:,}     collisions {tally[COLLISIONS]:,}"
        )
