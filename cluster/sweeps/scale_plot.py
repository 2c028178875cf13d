"""The picture of a scaling study: score, speed and memory against the team size."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

if TYPE_CHECKING:
    from .scale import Size

BLUE, ORANGE = "#0072b2", "#d55e00"


def draw(sizes: Sequence["Size"], metric: str, title: str) -> bytes:
    """A PNG file's content."""
    figure = Figure(figsize=(14, 4.3), dpi=120, layout="constrained")
    figure.suptitle(f"{title} at each team size", parse_math=False, x=0.01, ha="left", weight="bold")
    panels = figure.subplots(1, 3)
    _draw_scores(panels[0], sizes, metric)
    _draw_speed(panels[1], sizes)
    _draw_memory(panels[2], sizes)
    ticks = sorted({played for size in sizes for played in [size.agents, *size.scores]})
    for axes in panels:
        axes.set_xscale("log")
        axes.set_xlim(ticks[0] / 1.35, ticks[-1] * 1.35)
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks], rotation=60 if len(ticks) > 6 else 0)
        axes.set_xticks([], minor=True)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    content = io.BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()


def _draw_scores(axes: Axes, sizes: Sequence["Size"], metric: str) -> None:
    span = max(2, sizes[-1].agents / sizes[0].agents)
    for index, size in enumerate(sizes):
        nudge = span ** (0.06 * (index - (len(sizes) - 1) / 2) / len(sizes))  # so that intervals stand apart
        colour = colormaps["viridis"](0.75 * index / max(1, len(sizes) - 1))
        played = sorted(size.scores)
        ends = [[size.scores[n][end] for n in played] for end in ("mean", "low", "high")]
        mean, low, high = np.array(ends, float)  # an unknown bound becomes NaN, and is not drawn
        places = [nudge * agents for agents in played]
        axes.plot(places, mean, ".-", color=colour, label=f"{size.agents:,}")
        axes.vlines(places, low, high, colors=[colour], alpha=0.6)
        if own := size.scores.get(size.agents):
            axes.plot(nudge * size.agents, own["mean"], "o", color=colour, markersize=12, fillstyle="none")
    axes.set(title="Score, with 95% intervals", xlabel="agents in evaluation (ring: as in training)")
    axes.set_ylabel(metric, parse_math=False)
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    axes.legend(title="trained with", ncols=1 + len(sizes) // 13, **beside)


def _draw_speed(axes: Axes, sizes: Sequence["Size"]) -> None:
    _line(axes, {size.agents: size.agent_steps_per_second for size in sizes}, "agent steps", ORANGE)
    _line(axes, {size.agents: size.env_steps_per_second for size in sizes}, "env steps", BLUE)
    axes.set(title="Training speed", xlabel="agents", ylabel="per second", yscale="log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.margins(y=0.2)
    axes.legend(framealpha=0.6)


def _draw_memory(axes: Axes, sizes: Sequence["Size"]) -> None:
    _line(axes, {size.agents: size.peak_memory_mb for size in sizes}, "RAM", BLUE)
    if gpu := {size.agents: size.peak_gpu_memory_mb for size in sizes if size.peak_gpu_memory_mb}:
        _line(axes, gpu, "GPU", ORANGE)
        axes.legend(framealpha=0.6)
    axes.set(
        title="Peak memory in training", xlabel="agents", ylabel="MB", ylim=(0, 1.15 * axes.get_ylim()[1])
    )


def _line(axes: Axes, points: dict[int, float], label: str, colour: str) -> None:
    axes.plot(list(points), list(points.values()), "o-", color=colour, label=label)
    for agents, value in points.items() if len(points) <= 6 else ():
        place = {"xytext": (0, 7), "textcoords": "offset points", "ha": "center"}
        axes.annotate(f"{value:,.0f}", (agents, value), color=colour, fontsize=9, **place)
