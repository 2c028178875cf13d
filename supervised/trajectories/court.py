"""Plays side by side on a basketball court or a plain field, as a picture or a clip. Knows no model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...experiment.errors import InputError
from ...pettingzoo_envs.drawing.canvas import (
    AMBER,
    FAINT,
    FIELD,
    GREY,
    INK,
    PAPER,
    RED,
    TEAM_COLOURS,
    Canvas,
    clear,
)
from ...pettingzoo_envs.drawing.film import Film
from .record import COURT, Field, Role

SIDE, MARGIN, TITLE, KEY = 400, 16, 30, 26  # pixels: a field's longer side, and what surrounds it
COLUMNS = 3  # of panels
COLOURS = (*TEAM_COLOURS[:5], RED, TEAM_COLOURS[5], INK)
FLOOR, MARKING = (250, 244, 233), (205, 188, 160)
HOOP = np.array([5.25, 25.0])  # feet
MOST_CLIP_FRAMES = 200
END_PAUSE = 1.5  # seconds


class Panel(NamedTuple):
    title: str
    xy: np.ndarray  # [T, A, 2]; NaN where absent
    roles: np.ndarray  # [A], of Role
    goals: np.ndarray | None = None  # [T, A, 2]: the centre of each agent's goal; NaN where it has none


def check_picture_name(out: Path) -> None:
    if out.suffix.lower() not in (".png", ".gif"):
        raise InputError(f"A play is drawn as NAME.png or NAME.gif, not as {out.suffix or 'a bare name'}.")


def write_play(
    out: Path, panels: Sequence[Panel], field: Field, seen: int, frame_seconds: float, cell: float
) -> None:
    """A PNG of the whole tracks, or a GIF at their real pace. Goals are squares of side `cell`."""
    check_picture_name(out)
    frames = len(panels[0].xy)
    last = draw_play(panels, field, seen, cell, frames - 1)
    if out.suffix.lower() == ".png":
        Image.fromarray(last).save(out, "PNG")
        return
    film, skip = Film(last.shape[1]), -(-frames // MOST_CLIP_FRAMES)
    for frame in range(0, frames - 1, skip):
        film.add(draw_play(panels, field, seen, cell, frame), float(np.clip(skip * frame_seconds, 0.02, 0.5)))
    film.add(last, END_PAUSE)
    out.write_bytes(film.gif())


def draw_play(panels: Sequence[Panel], field: Field, seen: int, cell: float, frame: int) -> np.ndarray:
    """uint8 [H, W, 3]: the tracks up to `frame`."""
    pictures = [_Painter(field).panel(panel, seen, cell, frame) for panel in panels]
    columns = 2 if len(pictures) == 4 else min(COLUMNS, len(pictures))
    pictures += [np.full_like(pictures[0], 255)] * (-len(pictures) % columns)
    sheet = np.vstack([np.hstack(pictures[row : row + columns]) for row in range(0, len(pictures), columns)])
    words = [f"Frame {frame + 1} of {len(panels[0].xy)}", "Dotted: the burn-in"]
    words += ["Squares: goals"] * any(panel.goals is not None for panel in panels)
    words += ["Grey: defence", "Orange: ball"] * (Role.DEFENCE in panels[0].roles)
    key = Canvas(KEY, sheet.shape[1], 1, PAPER)
    key.text((KEY / 3, MARGIN), ".  ".join(words) + ".", 13, FAINT, "lm")
    return np.vstack([sheet, key.pixels()])


def bounds_of(panels: Sequence[Panel]) -> Field:
    """A square around all tracks and goals, for agents with no field of their own."""
    points = np.concatenate([xy.reshape(-1, 2) for p in panels for xy in (p.xy, p.goals) if xy is not None])
    low, high = np.nanmin(points, 0), np.nanmax(points, 0)
    half = 0.55 * float((high - low).max()) or 1.0
    return Field(*((low + high) / 2 - half).tolist(), *((low + high) / 2 + half).tolist(), is_court=False)


class _Painter:
    """One panel, with y upwards."""

    def __init__(self, field: Field) -> None:
        self.field, self.scale = field, SIDE / float(field.size.max())
        width, self.height = (field.size * self.scale).tolist()
        self.canvas = Canvas(TITLE + self.height + 2 * MARGIN, max(width, 240) + 2 * MARGIN, 1, PAPER)
        self.canvas.box(
            self.at(field.low + field.size / 2), self.height, width, FLOOR if field.is_court else FIELD
        )
        for line in court_lines(field) if field.is_court else ():
            self.canvas.line(self.at(line), 1.5, MARKING)

    def at(self, xy: np.ndarray) -> np.ndarray:
        """[..., 2] on the field -> (row, column) in pixels"""
        x, y = np.moveaxis((xy - self.field.low) * self.scale, -1, 0)
        return np.stack([TITLE + MARGIN + self.height - y, MARGIN + x], -1).clip(-10 * SIDE, 10 * SIDE)

    def panel(self, panel: Panel, seen: int, cell: float, frame: int) -> np.ndarray:
        canvas, tracks = self.canvas, self.at(panel.xy[: frame + 1])
        team = np.flatnonzero(panel.roles == (Role.OFFENCE if Role.OFFENCE in panel.roles else Role.AGENT))
        for point in _known(np.delete(tracks[-1], [*team, *np.flatnonzero(panel.roles == Role.BALL)], 0)):
            canvas.disc(point, 6.5, GREY)
        for agent, slot in enumerate(team):
            colour = COLOURS[agent % len(COLOURS)]
            if panel.goals is not None:
                self._goals(panel.goals[: frame + 1, slot], cell, colour)
            for point in _known(tracks[:seen, slot]):
                canvas.disc(point, 1.6, clear(colour, 0.7))
            if len(path := _known(tracks[seen - 1 :, slot])) > 1:
                canvas.line(path, 2.2, colour)
        radius = 8 if len(_known(tracks[min(seen - 1, frame), team])) <= 20 else 3
        for agent, slot in enumerate(team):
            if not np.isnan(tracks[-1, slot]).any():
                canvas.disc(tracks[-1, slot], radius, COLOURS[agent % len(COLOURS)])
                canvas.text(tracks[-1, slot], str(agent), 1.4 * radius, PAPER)
        for point in _known(tracks[-1, panel.roles == Role.BALL]):
            canvas.disc(point, 4, clear(AMBER, 0.85))
        canvas.text((TITLE * 0.75, MARGIN), panel.title, 16, INK, "lm")
        return canvas.pixels()

    def _goals(self, goals: np.ndarray, cell: float, colour: tuple[int, ...]) -> None:
        """The present goal is framed, and earlier ones are faint."""
        side, corners = cell * self.scale, np.array([(-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)]) / 2
        for centre in np.unique(_known(goals), axis=0):
            self.canvas.box(self.at(centre), side, side, clear(colour, 0.13))
        if not np.isnan(goals[-1]).any():
            self.canvas.line(self.at(goals[-1] + cell * corners), 1, clear(colour, 0.7))


def _known(points: np.ndarray) -> np.ndarray:
    return points[~np.isnan(points).any(-1)]


def court_lines(field: Field) -> list[np.ndarray]:
    """The markings of an NBA court, in feet."""

    def arc(centre: np.ndarray, radius: float, start: float, end: float) -> np.ndarray:
        angles = np.linspace(start, end, 48)
        return centre + radius * np.stack([np.cos(angles), np.sin(angles)], 1)

    corner = float(np.arcsin(22 / 23.75))  # where the three-point arc meets its straight parts
    half = [
        np.array([(47, 0), (0, 0), (0, 50), (47, 50), (47, 0)]),
        np.array([(0, 17), (19, 17), (19, 33), (0, 33)]),
        np.array([(4, 22), (4, 28)]),
        np.vstack([[(0, 3)], arc(HOOP, 23.75, -corner, corner), [(0, 47)]]),
        arc(HOOP, 0.75, 0, 2 * np.pi),
        arc(np.array([19, 25]), 6, 0, 2 * np.pi),
        arc(np.array([47, 25]), 6, np.pi / 2, 3 * np.pi / 2),
    ]
    return half + [COURT.size - line for line in half] * (field.x_max == COURT.x_max)
