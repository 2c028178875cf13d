"""The look of every chart, and charts as inline SVG or as image files."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from .page import COLOURS, GREY, SERIES, Html, colour
from .text import amount

PAGE_WIDTH = 10.3  # inches
INK = "#39414a"
STYLE = {
    "text.parse_math": False,  # a $ in a user's name is only a $
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "huddle",
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e9ecef",
    "legend.frameon": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], GREY),
}


@contextmanager
def chart_style() -> Iterator[None]:
    """Charts are made and saved within this, so that the user's own matplotlib settings play no part."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(
    count: int, height: float, columns: int = 0, width: float = PAGE_WIDTH
) -> tuple[Figure, list[Axes]]:
    """`count` panels in rows of `columns`, by default in one. `height` is that of a row."""
    columns = columns or count
    rows = -(-count // columns)
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def line_style(series: int) -> dict[str, Any]:
    if not 0 <= series < SERIES:
        return {"color": GREY, "linewidth": 0.7, "zorder": 1.5}
    return {"color": colour(series), "linewidth": 1.7, "linestyle": "--" if series >= len(COLOURS) else "-"}


def group_of(series: int) -> str:
    """The `gid` of what is drawn for a series, which lets the page's legend pick it out."""
    return f"series-{series}"


def count_along(axes: Axes, label: str) -> None:
    """An x axis of steps or samples."""
    axes.set_xlabel(label)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: amount(value)))
    axes.xaxis.set_minor_locator(NullLocator())


def percentages() -> FuncFormatter:
    return FuncFormatter(lambda value, _: f"{round(100 * value, 9):zg}%")


def percent_up(axes: Axes) -> None:
    axes.yaxis.set_major_formatter(percentages())


def as_file(figure: Figure, kind: str, dpi: int = 130) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=dpi, metadata={"Date": None} if kind == "svg" else None)
    return content.getvalue()


def as_svg(figure: Figure, description: str) -> Html:
    """The chart as part of a page. matplotlib has escaped its text, so these patterns meet only tags."""
    svg = as_file(figure, "svg", dpi=170).decode()
    svg = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", svg[svg.index("<svg") :], flags=re.S)
    svg = re.sub(r'<g id="(series-[^"]*)"', r'<g class="line \1"', svg)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    svg = re.sub(r'<path d="[^"]*"', lambda path: re.sub(r"(\.\d\d)\d+|\n", r"\1", path[0]), svg)
    svg = re.sub(r"(<text [^>]*?)'DejaVu Sans'[^;\"]*", r"\1system-ui, sans-serif", svg)
    return Html(svg.replace("<svg", f'<svg role="img" aria-label="{escape(description)}"', 1))
