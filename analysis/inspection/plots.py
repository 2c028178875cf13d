"""The kinds of picture that the analyses share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize, to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .. import charts
from ..page import COLOURS, GREY, Html
from ..text import shortened
from .geometry import Projection, sample

DRAWN_POINTS = 6000
MAPS_IN_A_ROW = 6
BLUES = LinearSegmentedColormap.from_list("blues", ["#e4e8ec", "#56b4e9", "#0072b2", "#08264a"])
SIGNED = LinearSegmentedColormap.from_list("signed", ["#a33d00", "#ee9a55", "#eceef0", "#56b4e9", "#045a8d"])


def shade(label: int) -> str:
    """A colour for each of about 20 labels, and grey for -1."""
    if label < len(COLOURS):
        return COLOURS[label] if label >= 0 else GREY
    more = label - len(COLOURS)
    return to_hex(colormaps["Set2" if more < 7 else "Dark2"](more % 7))


def scatter(axes: Axes, points: np.ndarray, labels: np.ndarray, title: str) -> None:
    """A sample of points [R, 2+], coloured by their labels. A few distinct points are drawn larger."""
    rows = sample(len(points), DRAWN_POINTS)
    spots = len(np.unique(np.round(points[rows, :2] / (np.abs(points[rows, :2]).max() or 1), 2), axis=0))
    size = 60 if spots < 40 else 14 if spots < 600 else 6
    palette = to_rgba_array([shade(label) for label in range(-1, labels.max() + 1)])
    style: dict[str, Any] = {"s": size, "alpha": 0.5, "linewidths": 0, "rasterized": True}
    axes.scatter(points[rows, 0], points[rows, 1], c=palette[labels[rows] + 1], **style)
    axes.set_title(title)
    axes.margins(0.1)
    axes.locator_params(nbins=5)


def components(axes: Axes, projection: Projection, labels: np.ndarray, title: str) -> None:
    scatter(axes, projection.points, labels, title)
    axes.set_xlabel(f"component 1 ({projection.variance[0]:.0%} of variance)")
    axes.set_ylabel(f"component 2 ({projection.variance[1]:.0%})")


def name_clusters(axes: Axes, points: np.ndarray, labels: np.ndarray) -> None:
    """Each cluster's number, beside its middle. Those that share a spot share a tag."""
    reach, tags = 0.07 * (np.ptp(points[:, :2], axis=0) + 1e-9), []
    for label in np.unique(labels[labels >= 0]):
        middle = np.median(points[labels == label, :2], axis=0)
        near = next((names for spot, names in tags if (np.abs(spot - middle) < reach).all()), None)
        if near is None:
            tags.append((middle, near := []))
        near.append(str(label + 1))
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.8}
    for spot, names in tags:
        place = {"xytext": (0, 8), "textcoords": "offset points", "ha": "center"}
        axes.annotate(",".join(names), spot, weight="bold", fontsize=9, bbox=box, **place)


def key(axes: Axes, names: Sequence[str], labels: Sequence[int]) -> None:
    """A legend of colours, to the right."""
    dots = [axes.plot([], [], "o", color=shade(label))[0] for label in labels]
    texts = [" " + shortened(name, 28) for name in names]
    axes.legend(
        dots, texts, loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0, ncols=1 + len(names) // 13
    )


def maps(values: Sequence[np.ndarray], titles: Sequence[str], meaning: str, *, signed: bool = False) -> Html:
    """Small maps on one scale of colour. Cells that are NaN stay white."""
    columns = min(len(values), MAPS_IN_A_ROW if len(values) not in (7, 8, 9, 10) else 5)
    rows, side = -(-len(values) // columns), min(2.3, (charts.PAGE_WIDTH - 1.1) / columns)
    width, height = side * columns + 1.1, (side + 0.15) * rows
    figure = Figure(figsize=(width, height))
    grid = figure.add_gridspec(
        rows, columns, left=0.005, right=1 - 1.1 / width, bottom=0.01, top=1 - 0.27 / height
    )
    grid.update(wspace=0.1, hspace=0.22)
    sizes = np.abs(np.array(values)[np.isfinite(values)])
    most = float(np.quantile(sizes, 0.995) or sizes.max() or 1) if len(sizes) else 1.0
    colours: Colormap = SIGNED if signed else BLUES
    norm = Normalize(-most * signed, most)
    for place, (cells, title) in enumerate(zip(values, titles, strict=True)):
        axes = figure.add_subplot(grid[place])
        axes.imshow(cells, cmap=colours, norm=norm, interpolation="none")
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, fontsize=9, weight="normal", pad=4)
        axes.spines[:].set(visible=True, color="#d8dde3")
    bar = figure.add_axes(
        (1 - 0.95 / width, 1 - (side + 0.05) / height, 0.12 / width, (side - 0.25) / height)
    )
    scale = figure.colorbar(figure.axes[0].images[0], bar, ticks=MaxNLocator(4), format=charts.percentages())
    scale.set_label(meaning, fontsize=8.5)
    bar.spines[:].set_visible(False)
    return charts.as_svg(figure, meaning)
