"""From the bytes of a CSV, TSV or whitespace-separated file to its header and columns of text."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from pyarrow.compute import count_substring  # pyright: ignore[reportAttributeAccessIssue]

from ..experiment.errors import InputError

SEPARATORS = "\t;|, "  # where two fit equally well, the earlier wins: "1,5;2,5" holds two numbers
SAMPLE_LINES = 200
MAX_COLUMNS = 10_000
NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d([\d.,']|\s\d{3}\b)*(e[-+]?\d+)?", re.IGNORECASE)
# A line, which goes on past any line break within a quoted cell.
ROW = re.compile(rf'(?:(?<![^{SEPARATORS}\n])"(?:[^"]++|"")*+"(?![^{SEPARATORS}\n])|[^\n"]++|")++')


class Cells(NamedTuple):
    header: list[str] | None
    columns: list[pa.Array]  # of strings, [R] each
    lines: np.ndarray  # [R]: each row's line in the file, from 1
    separator: str


def parse_text(content: bytes | bytearray, name: str, is_expected: Callable[[str], bool]) -> Cells:
    """Titles above the header, a row of units below it, and lines that start with # are passed over."""
    text = content.decode(json.detect_encoding(content), "backslashreplace")  # UTF-8, -16 or -32
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise InputError(f"{name} is not a text file. Save the table as CSV or Parquet.")
    found = list(islice((row for row in ROW.finditer(text) if re.search(r"\w", row[0])), SAMPLE_LINES))
    sample = [row[0] for row in found]
    separator = max(SEPARATORS, key=lambda separator: _fit([_split(line, separator) for line in sample]))
    rows = [_split(line, separator) for line in sample]
    first, width = _first_data_row(rows, name)
    header = _header(rows[:first], width, is_expected)
    start = found[first].start()
    body = text[start:]
    if separator == " ":
        body = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]{2,}|\t", " ", body))
    first_line = text.count("\n", 0, start) + 1
    return Cells(header, *_parse_body(body, separator, width, first_line, name), separator)


def _split(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()].replace("\n", " ")
    if separator == " ":
        line = " ".join(line.split())
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _fit(rows: list[list[str]]) -> tuple[float, bool]:
    """The share of lines cut into several cells with a number among them; whether most are all numbers."""
    rows = [row for row in rows if row and not row[0].startswith("#")]
    cut = [row for row in rows if len(row) > 1 and any(map(NUMBER.fullmatch, row))]
    if not cut or 2 * len(cut) < len(rows):
        return 0, False
    return round(len(cut) / len(rows), 1), 2 * sum(all(map(NUMBER.fullmatch, row)) for row in cut) > len(cut)


def _first_data_row(rows: list[list[str]], name: str) -> tuple[int, int]:
    """The first row that has numbers where most rows have them, and the table's width."""
    numbers = [
        set() if row[0].startswith("#") else {i for i, cell in enumerate(row) if NUMBER.fullmatch(cell)}
        for row in rows
    ]
    widths = Counter(len(row) for row, found in zip(rows[::-1], numbers[::-1], strict=True) if found)
    if not widths:
        raise InputError(f"{name} has no rows of numbers in its first {SAMPLE_LINES} lines.")
    width = widths.most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    counts = Counter(i for found in numbers for i in found)
    numeric = {i for i, count in counts.items() if 2 * count > max(counts.values())}
    for index, (row, found) in enumerate(zip(rows, numbers, strict=True)):
        has_words = any(row[i] for i in numeric - found if i < len(row))
        if 2 * len(found & numeric) > len(numeric) or (
            found & numeric and not has_words and len(row) == width
        ):
            return index, width
    raise InputError(f"{name} is not a table: its numbers do not stand in columns.")


def _header(rows: list[list[str]], width: int, is_expected: Callable[[str], bool]) -> list[str] | None:
    """Of the rows above the data, the one with the most expected names, then with the most different ones."""
    rows = [row[1:] if row[0] == "#" else [row[0].lstrip("# "), *row[1:]] for row in rows]
    rows = [row for row in rows if 2 * sum(map(bool, row)) >= width and not any(row[width + 1 :])]
    best = max(
        rows[::-1],
        key=lambda row: (sum(map(is_expected, row)), len(row) == width, len(set(row) - {""})),
        default=None,
    )
    return best and (best + [""] * width)[:width]


def _parse_body(
    body: str, separator: str, width: int, first_line: int, name: str
) -> tuple[list[pa.Array], np.ndarray]:
    ragged: dict[int, str] = {}  # by row number, from 1

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    names = [str(i) for i in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{name} is not a table: {error}") from None
    numbers = np.setdiff1d(np.arange(1, len(table) + len(ragged) + 1), list(ragged), assume_unique=True)
    lines = first_line + np.arange(len(table) + len(ragged))  # where each row begins
    if '"' in body and body.count("\n", 0, -1) >= len(lines):
        breaks = np.zeros_like(lines)
        breaks[numbers - 1] = sum(np.asarray(count_substring(cells, "\n")) for cells in table.columns)
        breaks[[number - 1 for number in ragged]] = [line.count("\n") for line in ragged.values()]
        lines += breaks.cumsum() - breaks
    padded = {}
    for number, line in ragged.items():
        if line.count('"') % 2 and "\n" in line:
            raise InputError(f"{name}, line {lines[number - 1]}: a quote is opened and never closed.")
        cells = _split(line, separator)
        if not any(cells) or cells[0].startswith("#"):
            continue
        if any(cells[width:]) or (
            separator == " " and len(cells) < width
        ):  # nobody can tell which is missing
            raise InputError(
                f"{name}, line {lines[number - 1]} has {len(cells)} cells where the others have "
                f"{width}: {line[:80]!r}."
            )
        padded[number] = (cells + [""] * width)[:width]
    if padded:
        rest = pa.table([list(column) for column in zip(*padded.values(), strict=True)], schema=table.schema)
        numbers = np.concatenate([numbers, list(padded)])
        table, numbers = pa.concat_tables([table, rest]).take(np.argsort(numbers)), np.sort(numbers)
    return [column.combine_chunks() for column in table.columns], lines[numbers - 1]
