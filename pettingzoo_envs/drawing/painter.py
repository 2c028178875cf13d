"""`Painter`: what the pictures of all games share. A subclass draws its game's ground, scene and agents."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..batched_game import BatchedGame
from . import Overlay, captions
from .canvas import AMBER, BLUE, INK, PAPER, SMALL_PRINT, TEAM_COLOURS, Canvas, Colour, clear
from .captions import Key

VOICE = clear(AMBER, 0.45)
NO_OVERLAY = Overlay()


class Painter(ABC):
    """Draws the first game of a batch as it stands. It reads the game, and never changes it."""

    title: str
    agent_name: str  # in the legend
    keys: tuple[Key, ...] = ()  # the rest of the legend
    radius = 0.38  # of an agent, in the board's units

    def __init__(self, game: BatchedGame, width: int | None = None) -> None:
        self.game: Any = game
        self.settings = game.settings
        self.width = width or self.default_width()
        rows, columns = self.extent()
        self.canvas = Canvas(rows, columns, self.width / columns)
        self.draw_ground()
        self._ground = self.canvas.image

    @abstractmethod
    def extent(self) -> tuple[float, float]:
        """The board's rows and columns."""

    @abstractmethod
    def status(self) -> str:
        """How the episode stands, in one line."""

    def default_width(self) -> int:
        return captions.WIDTH

    def draw_ground(self) -> None:
        """What never changes."""
        self.canvas.grid()

    def draw_scene(self) -> None:  # noqa: B027
        """What lies under the agents."""

    def places(self) -> np.ndarray:
        """[N, 2]: where each agent is on the board."""
        return self.game.batch.positions[0]

    def shown(self) -> np.ndarray:
        """bool [N]: the agents that are on the board."""
        return np.ones(len(self.game.spec.agents), bool)

    def draw_agent(self, slot: int, place: np.ndarray, colour: Colour) -> None:
        self.canvas.disc(place, self.radius, colour)

    def draw_events(self) -> None:  # noqa: B027
        """What happened in the last step, over the agents."""

    def world(self, name: str) -> np.ndarray:
        return self.game.world[name][0]

    @property
    def steps(self) -> int:
        return int(self.game.batch.steps[0])

    @property
    def over(self) -> bool:
        return self.steps > 0 and bool(self.game.batch.done[0])  # a reset leaves `done` as it was

    def picture(self, overlay: Overlay = NO_OVERLAY) -> np.ndarray:
        """uint8 [H, width, 3]"""
        self._draw_board(overlay)
        clock = f"step {self.steps} of {self.game.spec.max_steps}"
        strips = [captions.heading(self.title, clock, self.status(), self.width), self.canvas.pixels()]
        if overlay.stack is not None:
            strips.append(captions.call_stack(overlay.stack, self.width))
        if overlay.latent is not None:
            strips.append(captions.latent_bars(overlay.latent, self.width))
        return np.vstack([*strips, captions.legend(self._legend(overlay), self.width)])

    def _draw_board(self, overlay: Overlay) -> None:
        canvas, places = self.canvas, self.places()
        canvas.paint_over(self._ground.copy())
        slots = np.flatnonzero(self.shown() & canvas.holds(places)).tolist()
        team_of = np.zeros(len(places), int)
        for number, members in enumerate((overlay.teams or {}).values()):
            team_of[members] = number % len(TEAM_COLOURS)
        self.draw_scene()
        for slot in slots:
            if overlay.loudness is not None and overlay.loudness[slot] > 0:
                canvas.disc(places[slot], self.voice_radius(overlay.loudness[slot]), VOICE)
        for slot in slots:
            self.draw_agent(slot, places[slot], TEAM_COLOURS[team_of[slot]])
        self.draw_events()
        if overlay.tags and self.radius * canvas.unit >= SMALL_PRINT / 2:
            for slot in slots:
                self._draw_tag(overlay.tags[slot], places[slot])

    def voice_radius(self, loudness: float) -> float:
        return self.radius * (1 + 2.2 * loudness)

    def _draw_tag(self, tag: str, place: np.ndarray) -> None:
        if tag:
            canvas = self.canvas
            size = np.clip(self.radius * canvas.unit, 11, max(11, self.width / 36)) / canvas.unit
            height, width = 1.25 * size, canvas.text_width(tag, size) + size / 2
            half = np.array([height, width]) / 2
            corner = place + (self.radius + size / 4) * np.array([-1, 1])
            centre = np.clip(corner, half - 0.5, (canvas.rows, canvas.columns) - half - 0.5)
            canvas.box(centre, height, width, INK, size / 3)
            canvas.text(centre, tag, size, PAPER)

    def _legend(self, overlay: Overlay) -> tuple[Key, ...]:
        names = list(overlay.teams or ())[: len(TEAM_COLOURS)]
        keys = [Key("disc", colour, name) for name, colour in zip(names, TEAM_COLOURS, strict=False)]
        keys = [*(keys or [Key("disc", BLUE, self.agent_name)]), *self.keys]
        if overlay.loudness is not None:
            keys.append(Key("disc", VOICE, "message strength"))
        if overlay.tags is not None:
            keys.append(Key("square", INK, overlay.tag_meaning))
        return tuple(keys)


class GridPainter(Painter):
    """For a square grid with a side of `settings.size`."""

    def extent(self) -> tuple[float, float]:
        return self.settings.size, self.settings.size

    def default_width(self) -> int:
        return int(np.clip(16 * self.settings.size, captions.WIDTH, 2 * captions.WIDTH))

    def shade_sight(self, places: np.ndarray, vision: int, colour: Colour) -> None:
        """Tint every cell within `vision` of one of the `places`."""
        seen = np.zeros((self.settings.size,) * 2, bool)
        for row, column in places.tolist():
            seen[max(row - vision, 0) : row + vision + 1, max(column - vision, 0) : column + vision + 1] = (
                True
            )
        self.canvas.shade(seen, colour)
