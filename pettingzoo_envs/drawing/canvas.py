"""Smooth shapes on a picture, placed in a game's own units. Points are (row, column), with row 0 on top."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour = tuple[int, ...]  # red, green, blue and perhaps opacity
Point = Any  # two numbers

PAPER, FIELD, RULED, INK, FAINT = (
    (255, 255, 255),
    (244, 245, 247),
    (226, 229, 234),
    (30, 37, 50),
    (104, 113, 128),
)
BLUE, RED, GREEN, AMBER, GREY = (37, 99, 235), (220, 48, 48), (22, 150, 96), (250, 176, 20), (172, 179, 190)
PURPLE, BROWN = (139, 74, 214), (156, 102, 52)
TEAM_COLOURS = (BLUE, PURPLE, (13, 148, 160), (214, 64, 150), (104, 128, 20), BROWN)
FINE = 2  # shapes are drawn this many times larger and then reduced, which smooths their edges
SPECK, SMALL_PRINT = 1.5, 7  # in pixels: the least radius of a shape, and the least size of text


def clear(colour: Colour, opacity: float) -> Colour:
    return (*colour[:3], round(255 * opacity))


@cache
def font(pixels: int) -> Any:
    return ImageFont.load_default(pixels)


class Canvas:
    """`unit` pixels stand for one unit. The point (0, 0) is the middle of the top left unit square."""

    def __init__(self, rows: float, columns: float, unit: float, background: Colour = FIELD) -> None:
        self.rows, self.columns, self.unit = rows, columns, unit
        self._scale = FINE * unit
        self.paint_over(
            Image.new("RGB", (FINE * round(columns * unit), FINE * round(rows * unit)), background)
        )

    def paint_over(self, image: Image.Image) -> None:
        self.image, self._draw = image, ImageDraw.Draw(image, "RGBA")

    def pixels(self) -> np.ndarray:
        """uint8 [H, W, 3]"""
        return np.asarray(self.image.reduce(FINE))

    def holds(self, points: np.ndarray) -> np.ndarray:
        """[..., 2] -> bool [...]"""
        return np.logical_and.reduce((points > -1) & (points < (self.rows, self.columns)), -1)

    def grid(self) -> None:
        """Rule the unit squares, if they are large enough to tell apart."""
        if self.unit >= 6:
            for row in range(1, round(self.rows)):
                self.box((row - 0.5, self.columns / 2 - 0.5), 1 / self.unit, self.columns, RULED)
            for column in range(1, round(self.columns)):
                self.box((self.rows / 2 - 0.5, column - 0.5), self.rows, 1 / self.unit, RULED)

    def shade(self, cells: np.ndarray, colour: Colour) -> None:
        """Tint the unit squares where `cells` (bool [rows, columns]) is set."""
        mask = Image.fromarray(cells.astype(np.uint8) * np.uint8(colour[3]))
        self.image.paste(colour[:3], mask=mask.resize(self.image.size, Image.Resampling.NEAREST))

    def box(self, centre: Point, height: float, width: float, colour: Colour, corner: float = 0) -> None:
        bounds = self._bounds(centre, height / 2, width / 2)
        if corner * self.unit >= 1:
            self._draw.rounded_rectangle(bounds, round(corner * self._scale), colour)
        else:
            self._draw.rectangle(bounds, colour)

    def square(self, centre: Point, radius: float, colour: Colour) -> None:
        side = 2 * max(radius, SPECK / self.unit)
        self.box(centre, side, side, colour, side / 5)

    def disc(self, centre: Point, radius: float, colour: Colour) -> None:
        radius = max(radius, SPECK / self.unit)
        self._draw.ellipse(self._bounds(centre, radius, radius), colour)

    def ring(self, centre: Point, radius: float, thickness: float, colour: Colour) -> None:
        radius = max(radius, SPECK / self.unit)
        self._draw.ellipse(self._bounds(centre, radius, radius), None, colour, self._thickness(thickness))

    def line(self, points: Iterable[Point], thickness: float, colour: Colour) -> None:
        self._draw.line([self._at(point) for point in points], colour, self._thickness(thickness), "curve")

    def polygon(self, points: Iterable[Point], colour: Colour) -> None:
        self._draw.polygon([self._at(point) for point in points], colour)

    def cross(self, centre: Point, radius: float, colour: Colour) -> None:
        row, column = centre
        for slope in (-radius, radius):
            self.line([(row - slope, column - radius), (row + slope, column + radius)], radius / 2, colour)

    def burst(self, centre: Point, radius: float, colour: Colour) -> None:
        radius, angles = max(radius, 3 * SPECK / self.unit), np.arange(18) * math.tau / 18
        spikes = np.stack([np.cos(angles), np.sin(angles)], 1) * np.resize((1, 0.55), 18)[:, None]
        self.polygon(centre + radius * spikes, colour)
        self.polygon(centre + radius / 2 * spikes, (255, 232, 140))

    def text(self, at: Point, words: str, size: float, colour: Colour, anchor: str = "mm") -> None:
        """Text too small to read is left out. `anchor`: l, m or r, and then t, m or b."""
        if size * self.unit >= SMALL_PRINT:
            self._draw.text(self._at(at), words, colour, font(round(size * self._scale)), anchor)

    def text_width(self, words: str, size: float) -> float:
        return font(max(1, round(size * self._scale))).getlength(words) / self._scale

    def _at(self, point: Point) -> tuple[float, float]:
        return (float(point[1]) + 0.5) * self._scale, (float(point[0]) + 0.5) * self._scale

    def _bounds(self, centre: Point, down: float, across: float) -> tuple[int, int, int, int]:
        (x, y), dx, dy = self._at(centre), across * self._scale, down * self._scale
        left, top = round(x - dx), round(y - dy)
        return left, top, max(left, round(x + dx) - 1), max(top, round(y + dy) - 1)

    def _thickness(self, thickness: float) -> int:
        return max(1, round(thickness * self._scale))
