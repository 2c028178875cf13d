"""What `huddle render` draws: one test graph, with each segment coloured by how it was judged."""

from pathlib import Path

import numpy as np
from PIL import Image

from ...experiment.errors import InputError
from ...pettingzoo_envs.drawing.canvas import AMBER, BLUE, FAINT, GREY, INK, PAPER, RED, Canvas, clear

SIDE, MARGIN, KEY = 520, 56, 30  # pixels
# By 2 x true + chosen, and drawn in this order, so that mistakes lie on top: name, colour, thickness.
OUTCOMES = {
    0: ("rejected", clear(GREY, 0.6), 1.0),
    3: ("found", BLUE, 1.5),
    2: ("missed", AMBER, 2.5),
    1: ("fake", RED, 2.5),
}
MOST_DRAWN = 20_000  # rejected segments


def draw(out: Path, position: np.ndarray, segments: np.ndarray, outcome: np.ndarray) -> None:
    """position [N, 2 or 3], segments [E, 2], outcome [E]. One panel for each coordinate against r."""
    if out.suffix.lower() != ".png":
        raise InputError(f"A graph is drawn as NAME.png, not as {out.suffix or 'a bare name'}.")
    titles = ["x, from the middle"] if position.shape[1] == 2 else ["phi, from the middle (rad)", "z (mm)"]
    panel = SIDE + 2 * MARGIN
    canvas = Canvas(panel + KEY, panel * len(titles), 1, PAPER)
    low, high = position.min(0), position.max(0)
    share = (position - low) / np.maximum(high - low, 1e-9)
    for axis, title in enumerate(titles, 1):
        left, bottom = (axis - 1) * panel + MARGIN, MARGIN + SIDE
        points = np.stack([bottom - SIDE * share[:, axis], left + SIDE * share[:, 0]], 1)
        for kind, (_, colour, thickness) in OUTCOMES.items():
            own = segments[outcome == kind]
            for ends in points[own[:: 1 + len(own) // MOST_DRAWN * (kind == 0)]]:
                canvas.line(ends, thickness, colour)
        for point in points:
            canvas.disc(point, 3 if len(points) < 200 else 1.5, INK)
        canvas.text((MARGIN / 2, left), title, 15, INK, "lm")
        canvas.text((bottom + 18, left + SIDE / 2), "r" + " (mm)" * (len(titles) > 1), 15, INK)
        for end, value in enumerate((low, high)):
            canvas.text((bottom + 18, left + end * SIDE), f"{value[0]:.0f}", 13, FAINT)
            label = f"{value[axis]:.{0 if axis == 2 else 2}f}"
            canvas.text((bottom - end * SIDE, left - 8), label, 13, FAINT, "rm")
    for place, (kind, (name, colour, _)) in enumerate(OUTCOMES.items()):
        left = MARGIN + 145 * place
        canvas.line([(panel, left), (panel, left + 16)], 3, colour)
        canvas.text((panel, left + 22), f"{(outcome == kind).sum():,} {name}", 14, INK, "lm")
    Image.fromarray(canvas.pixels()).save(out, "PNG")
