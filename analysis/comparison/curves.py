"""Learning curves: each group's mean over seeds, against steps and against time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .. import charts
from ..page import SERIES, Html, colour
from ..run_record import RunRecord
from ..text import Scale, shortened, time_unit
from .over_seeds import bootstrap_band

POINTS = 120  # the most of one curve. Rows between two points are averaged.
LOG_RATIO = 30  # the x axis is logarithmic if one group ran this many times as long as the median one


class Line(NamedTuple):
    series: int  # its colour; grey from `SERIES` on
    label: str
    runs: Sequence[RunRecord]


class Curve(NamedTuple):
    x: np.ndarray  # [points]
    seeds: np.ndarray  # [seeds, points], NaN after a run's end

    @property
    def whole(self) -> int:
        """How many of the points every seed has reached."""
        return int(np.isfinite(self.seeds).all(0).sum())


def pool(runs: Sequence[RunRecord], metric: str, along: str) -> Curve | None:
    """The runs' curves at common points. In time, a run that has finished keeps its last value."""
    runs = [run for run in runs if len(run.series(metric, along)[0])]
    if not runs:
        return None
    logged = [run.series(metric, along) for run in runs]
    start, ends = max(x.min() for x, _ in logged), [x.max() for x, _ in logged]
    if along == "seconds":
        ends = [max(ends) if run.finished else end for run, end in zip(runs, ends, strict=True)]
    rows = np.unique(max((x for x, _ in logged), key=np.max))
    grid = rows if len(rows) <= POINTS else np.linspace(rows[0], rows[-1], POINTS)
    grid = np.union1d(grid[grid > start], [start, max(start, min(ends))])
    seeds = []
    for (x, y), end in zip(logged, ends, strict=True):
        nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, x)
        count = np.bincount(nearest)
        binned_x, binned_y = (np.bincount(nearest, part)[count > 0] / count[count > 0] for part in (x, y))
        seeds.append(np.where(grid <= end, np.interp(grid, binned_x, binned_y), np.nan))
    return Curve(grid, np.array([curve for curve in seeds if np.isfinite(curve).any()]))


def page_chart(lines: Sequence[Line], metric: str, counts: str) -> Html | None:
    """Against steps and time, side by side. None if training did not log the metric."""
    # Fixed margins, since fitting them would take longer than all the rest.
    figure = Figure(figsize=(charts.PAGE_WIDTH, 3.3))
    margins = {"left": 0.08, "right": 0.985, "bottom": 0.14, "top": 0.97, "wspace": 0.06}
    by_steps, by_time = figure.subplots(1, 2, sharey=True, gridspec_kw=margins)
    if not _draw(by_steps, lines, metric, counts):
        return None
    _draw(by_time, lines, metric, "seconds")
    by_steps.set_ylabel(shortened(metric, 40))
    return charts.as_svg(figure, f"Learning curves of {metric}")


def image(lines: Sequence[Line], metric: str, along: str, title: str, kind: str) -> bytes | None:
    """One panel with its legend, as the content of a small file."""
    named = [line for line in lines if line.series < SERIES]
    longest = max(len(shortened(line.label, 70)) for line in named)
    columns = max(1, min(len(named), 80 // (longest + 8)))
    figure, (axes,) = charts.panels(1, 3.3 + 0.2 * -(-len(named) // columns), width=6.4)
    if not _draw(axes, lines, metric, along):
        return None
    axes.set_ylabel(shortened(metric, 40))
    axes.set_title(shortened(title, 70))
    handles = [axes.plot([], [], **charts.line_style(line.series))[0] for line in named]
    labels = [" " + shortened(line.label, 70) for line in named]  # a leading _ would hide the entry
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, handletextpad=0.4)
    return charts.as_file(figure, kind)


def _draw(axes: Axes, lines: Sequence[Line], metric: str, along: str) -> bool:
    curves = [(line.series, curve) for line in lines if (curve := pool(line.runs, metric, along))]
    if not curves:
        return False
    ends = [curve.x[-1] for _, curve in curves]
    size, unit = time_unit(max(ends)) if along == "seconds" else (1, "")
    for series, curve in curves:
        _draw_curve(axes, series, curve._replace(x=curve.x / size))
    if max(ends) > LOG_RATIO * np.quantile(ends, 0.5, method="lower") > 0:
        axes.set_xscale("log")
    else:
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    charts.count_along(axes, f"training time ({unit})" if unit else along.replace("_", " "))
    extremes = [float(pick(curve.seeds)) for _, curve in curves for pick in (np.nanmin, np.nanmax)]
    if Scale(metric, extremes).percent:
        charts.percent_up(axes)
        axes.autoscale(axis="y")  # afresh, since a panel that shares the axis may have set it
        low, high = axes.get_ylim()
        room = 0.02 * (min(high, 1) - max(low, 0))  # for the line's own width
        axes.set_ylim(max(low, -room), min(high, 1 + room))
    axes.grid()
    return True


def _draw_curve(axes: Axes, series: int, curve: Curve) -> None:
    x, whole, mean = curve.x, curve.whole, np.nanmean(curve.seeds, 0)
    style: dict[str, Any] = charts.line_style(series) | {"gid": charts.group_of(series)}
    axes.plot(x[:whole], mean[:whole], marker="o" if whole == 1 else "", markersize=4, **style)
    if whole < len(x):  # the mean of fewer seeds is another statistic, so it must not look the same
        axes.plot(x[whole - 1 :], mean[whole - 1 :], **style)[0].set(linestyle=":", linewidth=1.1)
    if len(curve.seeds) > 1 and series < SERIES:
        low, high = bootstrap_band(curve.seeds[:, :whole])
        axes.fill_between(x[:whole], low, high, color=colour(series), alpha=0.15, lw=0, gid=style["gid"])
