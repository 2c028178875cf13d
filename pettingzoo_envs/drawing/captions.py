"""The strips above and below a game's board. They are laid out for a width of WIDTH, and then scaled."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from .canvas import BLUE, FAINT, INK, PAPER, RED, Canvas, Colour, clear

WIDTH, MARGIN, LINE, PRINT = 480, 10, 22, 13


class Key(NamedTuple):
    """One entry of the legend."""

    shape: Literal["disc", "square", "ring", "cross", "burst", "line", "none"]
    colour: Colour
    meaning: str


def strip(height: float, width: int) -> Canvas:
    return Canvas(height, WIDTH, width / WIDTH, PAPER)


def print_size(width: int) -> float:
    """Narrow pictures get larger print, so that it stays legible."""
    return max(PRINT, 9 * WIDTH / width)


def fit(canvas: Canvas, words: str, size: float, room: float) -> str:
    while canvas.text_width(words, size) > room and len(words) > 4:
        words = words[:-4] + "..."
    return words


def heading(title: str, clock: str, status: str, width: int) -> np.ndarray:
    canvas, size = strip(2 * LINE + 6, width), print_size(width)
    room = WIDTH - 2 * MARGIN
    title = fit(canvas, title, size + 4, room - MARGIN - canvas.text_width(clock, size))
    canvas.text((15, MARGIN), title, size + 4, INK, "lm")
    canvas.text((15, WIDTH - MARGIN), clock, size, FAINT, "rm")
    canvas.text((15 + LINE - 1, MARGIN), fit(canvas, status, size, room), size, FAINT, "lm")
    return canvas.pixels()


@lru_cache(maxsize=8)
def legend(keys: tuple[Key, ...], width: int) -> np.ndarray:
    ruler, size = strip(1, width), print_size(width)
    places, row, column = [], 3 + LINE / 2, MARGIN
    for key in keys:
        length = 18 * (key.shape != "none") + ruler.text_width(key.meaning, size)
        if column > MARGIN and column + length > WIDTH - MARGIN:
            row, column = row + LINE, MARGIN
        places.append((row, column))
        column += length + 14
    canvas = strip(row + LINE / 2 + 4, width)
    for (shape, colour, meaning), (row, column) in zip(keys, places, strict=True):
        centre = (row, column + 6)
        if shape == "line":
            canvas.line([(row, column), (row, column + 13)], 3, colour)
        elif shape == "ring":
            canvas.ring(centre, 6, 2, colour)
        elif shape != "none":
            getattr(canvas, shape)(centre, {"burst": 8, "cross": 4}.get(shape, 6), colour)
        canvas.text((row, column + 18 * (shape != "none")), meaning, size, FAINT, "lm")
    return canvas.pixels()


def call_stack(stack: list[str], width: int) -> np.ndarray:
    """The tasks from the outermost to the one that acts, which is marked. Outer ones go if space is short."""
    canvas, size = strip(LINE + 12, width), print_size(width)
    row, column, padding, gap = 6 + LINE / 2, MARGIN + canvas.text_width("call stack", size) + 10, 8, 18
    canvas.text((row, MARGIN), "call stack", size, FAINT, "lm")
    while (
        len(stack) > 2 and column + sum(canvas.text_width(t, size) + 2 * padding + gap for t in stack) > WIDTH
    ):
        stack = ["...", *stack[2:]]
    for level, task in enumerate(stack):
        acts, length = level == len(stack) - 1, canvas.text_width(task, size) + 2 * padding
        canvas.box((row, column + length / 2), LINE, length, BLUE if acts else clear(BLUE, 0.12), 6)
        canvas.text((row, column + padding), task, size, PAPER if acts else INK, "lm")
        column += length + gap
        if not acts:
            tip = column - gap / 2 + 3
            canvas.polygon([(row - 4, tip - 6), (row, tip), (row + 4, tip - 6)], FAINT)
    return canvas.pixels()


def latent_bars(latent: np.ndarray, width: int) -> np.ndarray:
    """A bar for each dimension, full at 2.5 or -2.5."""
    canvas, size = strip(LINE + 12, width), print_size(width)
    row, column = 6 + LINE / 2, MARGIN + canvas.text_width("shared latent", size) + 10
    canvas.text((row, MARGIN), "shared latent", size, FAINT, "lm")
    pitch = min(16, (WIDTH - MARGIN - column) / len(latent))
    canvas.line([(row, column), (row, column + pitch * len(latent))], 1, FAINT)
    for index, height in enumerate(np.clip(latent / 2.5, -1, 1) * 14):
        centre = (row - height / 2, column + (index + 0.5) * pitch)
        canvas.box(centre, abs(height), 0.75 * pitch, BLUE if height > 0 else RED)
    return canvas.pixels()
