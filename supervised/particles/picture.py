"""What `huddle render` draws: one test graph, with each segment coloured by how it was judged."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection

from ..pictures import figure_file

# By 2 x true + chosen, and drawn in this order, so that mistakes lie on top: name, colour, thickness.
OUTCOMES = {
    0: ("rejected", "lightgrey", 0.7),
    3: ("found", "#2563eb", 1.2),
    2: ("missed", "orange", 2.0),
    1: ("fake", "red", 2.0),
}
MOST_DRAWN = 20_000  # rejected segments


def draw(out: Path, position: np.ndarray, segments: np.ndarray, outcome: np.ndarray) -> None:
    """position [N, 2 or 3], segments [E, 2], outcome [E]. One panel for each coordinate against r."""
    is_flat = position.shape[1] == 2
    titles = ["x, from the middle"] if is_flat else ["phi, from the middle (rad)", "z (mm)"]
    with figure_file(out, 6 * len(titles), 6) as figure:
        for axis, title in enumerate(titles, 1):
            panel, points = figure.add_subplot(1, len(titles), axis), position[:, [0, axis]]
            for kind, (name, colour, thickness) in OUTCOMES.items():
                own = segments[outcome == kind]
                label = f"{len(own):,} {name}" if axis == 1 else None
                ends = list(points[own[:: 1 + len(own) // MOST_DRAWN * (kind == 0)]])
                panel.add_collection(LineCollection(ends, colors=colour, linewidths=thickness, label=label))
            panel.scatter(*points.T, s=12 if len(points) < 200 else 2, color="black", zorder=3)
            panel.set(xlabel="r" if is_flat else "r (mm)", ylabel=title)
        figure.legend(loc="outside lower center", ncols=len(OUTCOMES))
