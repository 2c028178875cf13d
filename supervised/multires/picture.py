"""What `huddle render` draws: each factor's court map, its map of the others, and the players who lead it."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from ..pictures import figure_file
from ..trajectories.court import court_lines
from ..trajectories.record import HALF_COURT
from .shot_model import ShotModel
from .task import SHOT_FIELD

MOST_FACTORS, COLUMNS, LEADERS = 10, 5, 3


def draw_factors(model: ShotModel, out: Path) -> None:
    kept, reach = model.task.kept, model.task.config.dataset.reach
    players, court, around = model.factors()
    count, has_others = min(MOST_FACTORS, len(court)), kept["others"]
    columns = min(COLUMNS, count)
    rows, field = -(-count // columns), kept["field"]
    regulars = np.flatnonzero(kept["shots"] >= np.quantile(kept["shots"], 0.5))
    with figure_file(out, max(6, 2.9 * columns), rows * (3.3 + 2.1 * has_others) + 0.4) as figure:
        grid = figure.add_gridspec(
            rows * (1 + has_others), columns, height_ratios=[3, 2][: 1 + has_others] * rows
        )
        for factor in range(count):
            row, column = factor // columns * (1 + has_others), factor % columns
            axes = figure.add_subplot(grid[row, column])
            _map(axes, court[factor], field, f"Factor {factor + 1}")
            for line in court_lines(HALF_COURT) if tuple(field) == SHOT_FIELD else ():
                axes.plot(
                    line[:, 1] + SHOT_FIELD[0],
                    line[:, 0],
                    color="0.3",
                    linewidth=0.6,
                    scalex=False,
                    scaley=False,
                )
            leaders = regulars[np.argsort(-players[factor, regulars])[:LEADERS]]
            lines = [
                f"{model.name_of(model.players[each])[:26]}: {players[factor, each]:.1f}" for each in leaders
            ]
            axes.set_xlabel("\n".join(lines), loc="left")
            if has_others:
                _map(
                    figure.add_subplot(grid[row + 1, column]),
                    around[factor],
                    [-reach, -reach, reach, reach],
                    "Others nearby",
                )
        figure.suptitle(
            "A factor adds its map times the player's weight to the logit. Below each: the highest weights.",
            fontsize=9,
        )


def _map(axes: Axes, values: np.ndarray, field: list[float], title: str) -> None:
    top = float(np.abs(values).max()) or 1.0
    extent = (field[0], field[2], field[1], field[3])
    image = axes.imshow(values.T, origin="lower", extent=extent, cmap="RdBu_r", vmin=-top, vmax=top)
    axes.set(title=title, xticks=[], yticks=[])
    axes.figure.colorbar(image, axes.inset_axes((1.03, 0, 0.04, 1)))
