"""Simple spread. The board is SIDE units wide, and the view widens if an agent strays."""

import numpy as np

from ..simple_spread_v0 import COVER, LANDMARK_X, LANDMARK_Y, TOUCH, X, Y
from .canvas import FAINT, GREEN, RED, RULED, Colour, clear
from .captions import Key
from .painter import Painter

SIDE, LEAST_REACH = 10, 1.25  # the game's distance from the middle to the edge


class SpreadPainter(Painter):
    title, agent_name = "Simple spread", "agent"
    keys = (Key("ring", FAINT, "landmark"), Key("ring", GREEN, "covered"), Key("burst", RED, "bump"))

    def extent(self) -> tuple[float, float]:
        return SIDE, SIDE

    def draw_ground(self) -> None:
        """The ground moves with the view."""

    def draw_scene(self) -> None:
        for mark in (-1, -0.5, 0, 0.5, 1):
            self.canvas.line(self._on_board(np.array([(mark, -1), (mark, 1)])), 0.025, RULED)
            self.canvas.line(self._on_board(np.array([(-1, mark), (1, mark)])), 0.025, RULED)

    def places(self) -> np.ndarray:
        agents = self.world("bodies")[:, [X, Y]]
        self._zoom = SIDE / 2 / max(LEAST_REACH, np.abs(agents).max() + TOUCH / 2)
        self.radius = self._zoom * TOUCH / 2
        return self._on_board(agents)

    def voice_radius(self, loudness: float) -> float:
        return self.radius * (1 + loudness)

    def draw_agent(self, slot: int, place: np.ndarray, colour: Colour) -> None:
        super().draw_agent(slot, place, clear(colour, 0.6))

    def draw_events(self) -> None:
        bodies = self.world("bodies")
        agents, landmarks = bodies[:, [X, Y]], self._on_board(bodies[:, [LANDMARK_X, LANDMARK_Y]])
        for place, covered in zip(landmarks, self._covered(), strict=True):
            if covered:
                self.canvas.disc(place, COVER * self._zoom, clear((190, 245, 215), 0.9))
            self.canvas.ring(place, COVER * self._zoom, 0.07, GREEN if covered else FAINT)
        pairs = np.argwhere(np.triu(np.linalg.norm(agents[:, None] - agents, axis=-1) < TOUCH, 1))
        for place in self._on_board(agents[pairs[: len(agents)]].mean(1)):  # more would hide a crowd
            self.canvas.burst(place, self.radius / 2, RED)

    def _on_board(self, points: np.ndarray) -> np.ndarray:
        """(x, y) -> (row, column)"""
        return points[:, ::-1] * (-self._zoom, self._zoom) + (SIDE - 1) / 2

    def _covered(self) -> np.ndarray:
        bodies = self.world("bodies")
        gaps = np.linalg.norm(bodies[:, None, [LANDMARK_X, LANDMARK_Y]] - bodies[:, [X, Y]], axis=-1)
        return gaps.min(1) < COVER

    def status(self) -> str:
        covered = self._covered()
        return f"covered {covered.sum():,} of {len(covered):,}     bumps {self.world('collisions'):,}"
