"""Predator-prey and hare-hunters."""

import numpy as np

from ..hare_hunters_rules import CAUGHT, NOTHING, POINTS
from ..predator_prey_rules import FOUND_AT, NEVER
from .canvas import BLUE, BROWN, GREEN, GREY, INK, PAPER, Colour, clear
from .captions import Key
from .painter import GridPainter

SEARCHED, SIGHT = clear(INK, 0.06), clear(BLUE, 0.12)


class ChasePainter(GridPainter):
    title, agent_name, radius = "Predator-prey", "predator", 0.32
    keys = (
        Key("square", GREEN, "prey"),
        Key("square", SIGHT, "in sight"),
        Key("square", clear(INK, 0.12), "searched"),
    )

    def draw_scene(self) -> None:
        bodies = self.world("bodies")
        self.canvas.shade(self.world("seen"), SEARCHED)
        self.shade_sight(bodies[:-1], self.settings.vision, SIGHT)

    def draw_agent(self, slot: int, place: np.ndarray, colour: Colour) -> None:
        if self.game.batch.acts[0, slot]:  # the others are on the prey's cell, and are counted there
            super().draw_agent(slot, place, colour)

    def draw_events(self) -> None:
        prey = self.world("bodies")[-1]
        self.canvas.square(prey, 0.44, GREEN)
        if arrived := self._arrived():
            self.canvas.disc(prey, self.radius, BLUE)
            self.canvas.text(prey, str(arrived), 0.42, PAPER)

    def _arrived(self) -> int:
        bodies = self.world("bodies")
        return int((bodies[:-1] == bodies[-1]).all(1).sum())

    def status(self) -> str:
        found_at = self.world("search")[FOUND_AT]
        search = "prey not yet seen" if found_at == NEVER else f"prey seen at step {found_at}"
        return f"arrived {self._arrived():,} of {self.settings.n_agents:,}     {search}"


class HuntPainter(GridPainter):
    title, agent_name, radius = "Hare-hunters", "hunter", 0.45

    def draw_ground(self) -> None:
        stags = (Key("square", BROWN, "stag"),) * self.settings.stags
        self.keys = (
            Key("ring", BLUE, "spent"),
            Key("square", GREEN, "hare"),
            *stags,
            Key("cross", GREY, "caught"),
        )
        super().draw_ground()

    def draw_scene(self) -> None:
        stags = self.game.hunt().stags
        for index, prey in enumerate(self.world("prey")):
            place, colour = prey[:POINTS], BROWN if index < stags else GREEN
            if not prey[POINTS]:
                self.canvas.cross(place, 0.28, clear(colour, 0.5))
                continue
            self.canvas.square(place, 0.5 if index < stags else 0.38, colour)
            if index < stags:
                self.canvas.text(place, str(prey[POINTS]), 0.75, PAPER)

    def draw_agent(self, slot: int, place: np.ndarray, colour: Colour) -> None:
        if self.world("hunters")[slot, CAUGHT] == NOTHING:
            super().draw_agent(slot, place, colour)
        else:
            self.canvas.ring(place, self.radius, 0.14, colour)

    def status(self) -> str:
        caught, free = self.world("prey")[:, POINTS] == 0, self.world("hunters")[:, CAUGHT] == NOTHING
        return f"caught {caught.sum():,} of {len(caught):,}     hunters free {free.sum():,}"
