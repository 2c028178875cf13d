"""Levers and blocker: a row of players, a row of options, and a line for each player's last choice."""

import numpy as np

from ..blocker_v0 import RECENT, TOTAL
from .canvas import FAINT, GREEN, GREY, INK, PAPER, RED, Colour
from .captions import Key
from .painter import Painter

ROWS, COLUMNS, PLAYER_ROW, OPTION_ROW = 6, 10, 1.0, 3.9
MOST_PLAYERS = 1_000  # that are shown


def in_a_row(count: int, row: float) -> tuple[np.ndarray, float]:
    """Evenly spaced places [count, 2], and the radius that fits."""
    pitch = (COLUMNS - 0.6) / count
    return np.stack([np.full(count, row), (np.arange(count) + 0.5) * pitch - 0.2], 1), min(0.45, 0.4 * pitch)


class ChoicePainter(Painter):
    agent_name = "player"

    def extent(self) -> tuple[float, float]:
        players, self.radius = in_a_row(min(self.settings.n_agents, MOST_PLAYERS), PLAYER_ROW)
        self._places = np.full((self.settings.n_agents, 2), -1.0)  # off the board
        self._places[: len(players)] = players
        self.options, self.option_radius = in_a_row(self.game.spec.kinds[0].discrete_actions[0], OPTION_ROW)
        return ROWS, COLUMNS

    def draw_ground(self) -> None:
        """It is blank."""

    def places(self) -> np.ndarray:
        return self._places

    def voice_radius(self, loudness: float) -> float:
        return self.radius * (1 + 1.2 * loudness)

    def choices(self) -> np.ndarray:
        """int [N], or empty before the first step."""
        last = self.game.last_actions  # a copy of a game has none
        return last[0, :, 0] if self.steps and last is not None else np.zeros(0, int)

    def draw_choices(self, colours: list[Colour]) -> None:
        """`colours`: of each option, and of the lines that lead to it."""
        for place, choice in zip(self._places[:MOST_PLAYERS], self.choices(), strict=False):
            self.canvas.line([place, self.options[choice]], self.radius / 6, colours[choice])
        for number, (place, colour) in enumerate(zip(self.options, colours, strict=True)):
            self.canvas.square(place, self.option_radius, colour)
            self.canvas.text(place, str(number), self.option_radius, INK if colour == GREY else PAPER)


class LeverPainter(ChoicePainter):
    title, agent_name = "Levers", "player, with its id"
    keys = (Key("square", GREEN, "pulled once"), Key("square", RED, "more often"), Key("square", GREY, "not"))

    def draw_scene(self) -> None:
        pulls = np.bincount(self.choices(), minlength=len(self.options))
        self.draw_choices([(GREY, GREEN, RED)[min(count, 2)] for count in pulls])

    def draw_agent(self, slot: int, place: np.ndarray, colour: Colour) -> None:
        super().draw_agent(slot, place, colour)
        digits = max(3, len(str(self.settings.pool - 1)))
        self.canvas.text(place, str(self.world("ids")[slot]), 2.6 * self.radius / digits, PAPER)

    def status(self) -> str:
        if not self.steps:
            return "each player must pull a different lever"
        return f"levers pulled {len(set(self.choices())):,} of {len(self.options):,}"


class BlockerPainter(ChoicePainter):
    title = "Blocker"
    keys = (
        Key("square", GREEN, "paid"),
        Key("square", RED, "blocked"),
        Key("line", FAINT, "recent agreements"),
    )

    def draw_scene(self) -> None:
        colours: list[Colour] = [GREY] * len(self.options)
        if self._agreed():
            colours[self.choices()[0]] = GREEN if self.game.batch.rewards[0, 0] else RED
        self.draw_choices(colours)
        recent = self.world("agreements")[RECENT]
        for (row, column), share in zip(self.options, recent / max(recent.max(), 1), strict=True):
            if share:
                length, top = 0.85 * share, row + self.option_radius + 0.12
                self.canvas.box((top + length / 2, column), length, self.option_radius, FAINT)

    def _agreed(self) -> bool:
        return len(set(self.choices())) == 1

    def status(self) -> str:
        if not self.steps:
            return "all must pick the same action, but not the one they have favoured of late"
        last = (
            "no agreement" if not self._agreed() else "paid" if self.game.batch.rewards[0, 0] else "blocked"
        )
        return f"agreed in {self.world('agreements')[TOTAL].sum():,.0f} of {self.steps:,} plays     {last}"
