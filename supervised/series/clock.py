"""A table's time column, and the place of each row on an even grid of times."""

import logging
import re
import warnings

import numpy as np

from ...experiment.errors import InputError
from ..tables import Table

log = logging.getLogger(__name__)

UNIT = r"([ _]?[(\[].*|_(s|ms|utc))?"
TIME_NAME = re.compile(rf"(date[ _]?time|date|time|time_?stamp|datum|zeit){UNIT}", re.IGNORECASE)
MAYBE_TIME_NAME = re.compile(
    rf"(t|ts|ds|epoch|step|frame|tick){UNIT}", re.IGNORECASE
)  # T is also temperature
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
DATE = re.compile(
    rf"\d[-/.]\d\d?[-/.]\d|^\d{{4}}-\d\d$|\d:\d\d|\b{MONTH}[a-z]*[-., ]+\d|\d[-. ]+{MONTH}", re.IGNORECASE
)
TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)
MOST_REPEATED = 0.01  # of the rows: enough for the hour that comes twice each autumn
MOST_STRETCH = 20  # rows on the grid for each row of the table
BY_ORDER = "Set dataset.time=none to take the rows as they stand."


def first_cell(table: Table, column: int) -> str:
    return next(
        (str(cell) for cell in table.columns[column][:1000].to_pylist() if cell not in (None, "")), ""
    )


def is_time(table: Table, column: int) -> bool:
    title = table.header[column] if table.header else ""
    if TIME_NAME.fullmatch(title) or DATE.search(first_cell(table, column)):
        return True
    if not MAYBE_TIME_NAME.fullmatch(title):
        return False
    steps = np.sign(np.diff(table.numbers(column)))
    return bool(abs(np.nansum(steps)) > 0.8 * np.nansum(np.abs(steps)))


def read_times(table: Table, column: int) -> np.ndarray:
    """float64 [R] in any unit, NaN where a row has none. A date takes in the time of day beside it."""
    first, after = first_cell(table, column), column + 1
    has_hours = after < len(table.columns) and TIME_OF_DAY.fullmatch(first_cell(table, after))
    if not DATE.search(first) and not re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", first):
        return table.numbers(column)
    if ":" in first or not has_hours:
        times = table.seconds(column)
        return _spelled_times(table, [column]) if times is None else times
    return _spelled_times(table, [column, after])


def _spelled_times(table: Table, columns: list[int]) -> np.ndarray:
    """01/02/2024 is read in whichever way makes every row a date, and spaces the rows most evenly."""
    import pandas as pd

    cells = zip(*(table.columns[column].to_pylist() for column in columns), strict=True)
    texts = pd.Series([" ".join(str(part or "") for part in row).strip() for row in cells])
    readings = []
    for spelling in (None, "mixed"):  # one format for all rows is much the quicker
        for day_first in (False, True):
            with warnings.catch_warnings(action="ignore"):
                dates = pd.to_datetime(texts, errors="coerce", dayfirst=day_first, utc=True, format=spelling)
            times = (dates - dates.min()).dt.total_seconds().to_numpy()
            unread = np.isnan(times) & (texts != "").to_numpy()
            steps = np.abs(np.diff(times[~np.isnan(times)]))
            spread = steps.max() / max(np.median(steps), 1e-9) if len(steps) else 0
            readings.append((unread.sum(), spread, int(unread.argmax()), times))
        unread, _, row, times = min(readings, key=lambda reading: reading[:2])
        if not unread:
            return times
    raise table.fault(row, columns[0], f"is not a date or time. {BY_ORDER}".removesuffix("."))


def on_grid(values: np.ndarray, times: np.ndarray, lines: np.ndarray, name: str) -> np.ndarray:
    """values [R, D] in the order of their times, with rows of NaN where times were skipped."""
    times, first = np.unique(times, return_index=True)
    if repeated := len(values) - len(first):
        line = lines[np.setdiff1d(np.arange(len(values)), first)[0]]
        if repeated > max(1, MOST_REPEATED * len(values)):
            raise InputError(
                f"{name}: {repeated:,} rows repeat an earlier time, the first in line {line}. If it holds "
                f"several series, name the column that tells them apart: dataset.series=NAME. {BY_ORDER}"
            )
        log.warning("%s: left out %d rows that repeat a time, the first in line %d.", name, repeated, line)
    if len(times) < 2:
        return values[first]
    gaps = np.diff(times) / np.median(np.diff(times))
    steps = np.maximum(1, np.rint(gaps))  # rounded one by one, so that months and jitter leave no holes
    if steps.sum() > MOST_STRETCH * len(times):
        raise InputError(
            f"{name}, line {lines[first[1 + gaps.argmax()]]}: the time jumps by {gaps.max():,.0f} usual "
            f"steps, so nearly all rows would be missing. {BY_ORDER}"
        )
    places = np.cumulative_sum(steps, include_initial=True).astype(np.int64)
    if skipped := places[-1] + 1 - len(places):
        log.info("%s skips %s times, which count as missing rows. %s", name, f"{skipped:,}", BY_ORDER)
    grid = np.full((places[-1] + 1, values.shape[1]), np.nan)
    grid[places] = values[first]
    return grid
