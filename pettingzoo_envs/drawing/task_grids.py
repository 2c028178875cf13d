"""Crafting and two goals: one agent, its task, and the things on its grid."""

import numpy as np

from ..crafting_v0 import RECIPES, RESOURCES
from ..task_grid import GONE
from .canvas import BROWN, GREEN, INK, PAPER, PURPLE, Colour, clear
from .captions import Key
from .painter import Painter

RESOURCE_COLOURS = (BROWN, (52, 64, 86), (128, 134, 142))


class TaskGridPainter(Painter):
    agent_name, radius = "agent", 0.2

    def extent(self) -> tuple[float, float]:
        return self.settings.side, self.settings.side

    def places(self) -> np.ndarray:
        """On a thing's cell the agent stands in a corner, so that both can be seen."""
        cells = self.world("cells")
        return cells[:1] + 0.28 * (cells[1:] == cells[0]).all(1).any()

    def draw_agent(self, slot: int, place: np.ndarray, colour: Colour) -> None:
        self.canvas.disc(place, 1.15 * self.radius, PAPER)
        super().draw_agent(slot, place, colour)

    def status(self) -> str:
        result = "done" if self.game.batch.terminated[0, 0] else "out of time"
        return f"task: {self.game.spec.tasks[self.world('task')[0]]}     {result * self.over}"


class CraftingPainter(TaskGridPainter):
    title = "Crafting"
    keys = (Key("disc", BROWN, "resource"), Key("square", clear(GREEN, 0.25), "station, with what it needs"))

    def draw_scene(self) -> None:
        canvas, things = self.canvas, self.world("cells")[1:]
        for name, colour, place in zip(RESOURCES, RESOURCE_COLOURS, things, strict=False):
            if place[0] != GONE:
                canvas.disc(place, 0.33, colour)
                canvas.text(place, name, 0.2, PAPER)
        for (tool, needs), (row, column) in zip(RECIPES.items(), things[len(RESOURCES) :], strict=True):
            canvas.square((row, column), 0.44, clear(GREEN, 0.25))
            canvas.text((row - 0.16, column), tool, 0.2, INK)
            for index, need in enumerate(needs):
                place = (row + 0.13, column + 0.22 * (index - (len(needs) - 1) / 2))
                canvas.disc(place, 0.085, RESOURCE_COLOURS[RESOURCES.index(need)])

    def status(self) -> str:
        held = [name for name, is_held in zip(RESOURCES, self.world("flags"), strict=True) if is_held]
        return f"{super().status().rstrip()}     holding: {', '.join(held) or 'nothing'}"


class GoalsPainter(TaskGridPainter):
    title = "Two goals"
    keys = (Key("square", PURPLE, "goal"), Key("square", GREEN, "visited"))

    def draw_scene(self) -> None:
        for name, place, visited in zip("ab", self.world("cells")[1:], self.world("flags"), strict=True):
            self.canvas.square(place, 0.38, GREEN if visited else PURPLE)
            self.canvas.text(place, name, 0.4, PAPER)
