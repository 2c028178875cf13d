"""Combat: the units with their health, what each side sees, and the last step's shots."""

import numpy as np

from ..combat_units import COLUMN, HEALTH, HIT, NOBODY, RANGE, STANDING, TARGET
from .canvas import BLUE, FAINT, GREY, INK, PAPER, RED, Colour, clear
from .captions import Key
from .painter import GridPainter

MISS = clear(FAINT, 0.5)


class CombatPainter(GridPainter):
    title, agent_name, radius = "Combat", "fighter", 0.32
    keys = (
        Key("square", RED, "bot"),
        Key("line", INK, "hit"),
        Key("line", MISS, "miss"),
        Key("cross", GREY, "fallen"),
        Key("square", clear(BLUE, 0.15), "in sight"),
        Key("none", INK, "numbers: health"),
    )

    def shown(self) -> np.ndarray:
        return self.game.batch.acts[0]

    def draw_scene(self) -> None:
        units, n = self.world("units"), self.settings.n_agents
        places = units[:, : COLUMN + 1]
        self.shade_sight(places[n:], self.settings.vision, clear(RED, 0.07))  # fallen bots go on seeing
        self.shade_sight(places[:n][self.shown()], self.settings.vision, clear(BLUE, 0.1))
        for unit in np.flatnonzero(units[:, STANDING] == 0):
            self.canvas.cross(places[unit], 0.22, clear(BLUE if unit < n else RED, 0.4))

    def draw_agent(self, slot: int, place: np.ndarray, colour: Colour) -> None:
        super().draw_agent(slot, place, colour)
        self.canvas.text(place, str(self.world("units")[slot, HEALTH]), 0.46, PAPER)

    def draw_events(self) -> None:
        units, canvas = self.world("units"), self.canvas
        places = units[:, : COLUMN + 1].astype(float)
        for bot in range(self.settings.n_agents, len(units)):
            if units[bot, STANDING]:
                canvas.square(places[bot], 0.29, RED)
                canvas.text(places[bot], str(units[bot, HEALTH]), 0.46, PAPER)
        for unit in np.flatnonzero(units[:, TARGET] != NOBODY):
            self._draw_shot(places[unit], places[units[unit, TARGET]], bool(units[unit, HIT]))

    def _draw_shot(self, start: np.ndarray, end: np.ndarray, hit: bool) -> None:
        """An arrow, a little to one side so that an exchange of fire shows both. A miss ends at its range."""
        length = float(np.linalg.norm(end - start))
        if not length:
            self.canvas.burst(end - 0.3, 0.25, INK)
            return
        ahead = (end - start) / length
        aside = np.array([ahead[1], -ahead[0]])
        tail = start + 0.25 * ahead + 0.15 * aside
        tip = tail + ((length if hit else min(length, RANGE + 0.2)) - 0.48) * ahead
        colour, neck = INK if hit else MISS, tip - 0.24 * ahead
        self.canvas.line([tail, neck], 0.07, colour)
        self.canvas.polygon([tip, neck + 0.13 * aside, neck - 0.13 * aside], colour)

    def status(self) -> str:
        fighters, bots = self.world("units")[:, STANDING].reshape(2, -1).sum(1)
        result = "won" if not bots else "lost" if not fighters else "drawn"
        return f"fighters {fighters}     bots {bots}     {result * self.over}"
