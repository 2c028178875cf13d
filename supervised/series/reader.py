"""Series from tables with a row for each time: which columns to forecast, and their values in order."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...experiment.errors import InputError
from ..table_choice import column_titles, find_column, table_files
from ..table_text import NUMBER
from ..tables import Table, read_table
from .clock import TIME_NAME, is_time, on_grid, read_times
from .config import SeriesConfig

log = logging.getLogger(__name__)

EXPECTED = "a table with a row for each time and a column for each quantity, such as ETTh1.csv of ETDataset"
CALENDAR = ("year", "month", "week", "day", "weekday", "hour", "minute")
TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average|min|max):?", re.IGNORECASE)
MAX_VALUE = 1e30  # float32 must hold it


def read_series(
    path: Path, config: SeriesConfig, wanted: Sequence[str] | None = None
) -> tuple[list[str], list[np.ndarray]]:
    """The columns' names, and each series [T, D] with NaN where a value is missing.

    `wanted` are the columns of a trained model. All files of a folder must have the same ones.
    """
    names, series = list(wanted or ()), []
    for file in table_files(path, EXPECTED):
        table = read_table(file, config.decimal, lambda title: bool(TIME_NAME.fullmatch(title)))
        if path.is_dir() and _is_symmetric(table):
            log.info("%s is a symmetric matrix, not a series, and is passed over.", file)
            continue
        table = _without_totals(_with_numeric_header(table, config.header))
        time, key = _time_column(table, config), None
        if config.series is not None:
            key = find_column(table, config.series, "dataset.series")
        if names and table.header:
            columns = [find_column(table, name, "the model's columns") for name in names]
            if not (wanted or config.columns) and len(_numeric_columns(table, {time, key}, 0)) > len(names):
                log.warning("%s has more columns of numbers than the first file. They are passed over.", file)
        else:
            columns = [find_column(table, each, "dataset.columns") for each in config.columns]
            columns = columns or _numeric_columns(table, {time, key}, len(names))
        if names and len(columns) != len(names):
            raise InputError(
                f"{file} has {len(columns)} columns of numbers, where {len(names)} are expected."
            )
        titles = column_titles(table)
        names = names or [titles[column] for column in columns]
        series += _series_of(table, columns, time, key)
    if not series:
        raise InputError(f"{path} holds no series. Expected is {EXPECTED}.")
    return names, series


def _series_of(table: Table, columns: list[int], time: int | None, key: int | None) -> list[np.ndarray]:
    values = np.stack([table.numbers(column) for column in columns], 1)
    if (huge := np.abs(values) > MAX_VALUE).any():
        row, column = np.argwhere(huge)[0]
        raise table.fault(row, columns[column], "is too large. Leave a missing value's cell empty")
    times = np.arange(len(table), dtype=float) if time is None else read_times(table, time)
    keys = np.zeros(len(table), int) if key is None else table.keys(key)[0]
    placed = ~np.isnan(times) & (keys >= 0)
    if (lost := ~placed & ~np.isnan(values).all(1)).any():
        line = table.lines[lost.argmax()]
        log.warning(
            "%s: left out %d rows with no time or series, the first in line %d.", table.name, lost.sum(), line
        )
    rows = np.flatnonzero(placed)[np.argsort(keys[placed], kind="stable")]
    parts = [part for part in np.split(rows, 1 + np.flatnonzero(np.diff(keys[rows]))) if len(part)]
    if time is None:
        return [values[part] for part in parts]
    return [on_grid(values[part], times[part], table.lines[part], table.name) for part in parts]


def _time_column(table: Table, config: SeriesConfig) -> int | None:
    if config.time is None:
        return next((column for column in range(len(table.columns)) if is_time(table, column)), None)
    return None if config.time == "none" else find_column(table, config.time, "dataset.time")


def _numeric_columns(table: Table, taken: set[int | None], expected: int) -> list[int]:
    """Those that hold mostly numbers. So a slip in one cell is reported, and does not hide its column."""
    columns, others = [], []
    for column, title in enumerate(column_titles(table)):
        cells = table.columns[column]
        texts = [str(cell) for cell in cells.take(np.linspace(0, len(cells) - 1, 50, dtype=int)).to_pylist()]
        if column in taken or is_time(table, column):
            continue
        try:
            values = table.numbers(column)
        except InputError:
            if 2 * sum(bool(NUMBER.match(text.lstrip("$€£( "))) for text in texts) > len(texts):
                raise
            others.append(title)
            continue
        steps = np.diff(values)
        counts_rows = len(steps) > 1 and abs(steps[0]) == 1 and (steps == steps[0]).all()
        if title.lower() in CALENDAR or (
            column == 0 and counts_rows and len(table.columns) > max(1, expected)
        ):
            others.append(title)
        elif not np.isnan(values).all():
            columns.append(column)
    if not columns:
        raise InputError(f"{table.name} has no column of numbers to forecast. Expected is {EXPECTED}.")
    if others:
        log.info(
            "%s: passed over the columns of text, calendar and row numbers: %s.",
            table.name,
            ", ".join(others[:10]),
        )
    return columns


def _with_numeric_header(table: Table, header: bool | None) -> Table:
    """Sensors' ids and pandas' 0, 1, 2 are titles that look like a row of values."""
    if table.header or header is False or len(table) < 3:
        return table
    titles = [str(cells[0]) for cells in table.columns]
    rest = replace(
        table, header=titles, columns=[cells[1:] for cells in table.columns], lines=table.lines[1:]
    )
    if header:
        return rest
    ids = {column: int(title) for column, title in enumerate(titles) if title.isdecimal()}
    if len(set(ids.values())) < max(2, len(titles) / 2):
        return table
    values, numbers = {column: rest.numbers(column) for column in ids}, list(ids.values())
    counts = numbers[0] <= 1 and (np.diff(numbers) == 1).all()
    counts &= len(ids) > 4 or any((each % 1 > 0).any() for each in values.values())
    if not counts and any((np.abs(values[column]) > ids[column] / 10).any() for column in ids):
        return table
    log.info(
        "%s: line %d is taken to name the columns. If not, set dataset.header=false.",
        table.name,
        table.lines[0],
    )
    return rest


def _without_totals(table: Table) -> Table:
    """A spreadsheet's last rows may sum up the others."""
    end = len(table)
    while end > max(1, len(table) - 5) and TOTAL.fullmatch(str(table.columns[0][end - 1])):
        end -= 1
    if end < len(table):
        log.info("%s: the totals from line %d on are passed over.", table.name, table.lines[end])
    return replace(table, columns=[cells[:end] for cells in table.columns], lines=table.lines[:end])


def _is_symmetric(table: Table) -> bool:
    """As the sensors' adjacency, which traffic data sets keep beside their readings."""
    if table.header or len(table) != len(table.columns):
        return False
    matrix = np.stack([table.numbers(column) for column in range(len(table))])
    return np.allclose(matrix, matrix.T)
