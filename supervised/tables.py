"""A table of numbers as people save it: CSV, TSV, whitespace-separated or Parquet."""

# pyarrow.compute makes its functions when it is imported.
# pyright: reportAttributeAccessIssue=false

import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..experiment.errors import InputError
from .files import DAMAGE, is_litter
from .table_text import parse_text

SUFFIXES = (".csv", ".tsv", ".parquet")
MAX_TEXT_BYTES = 1 << 30
MAX_CELLS = 250_000_000  # of a Parquet file
MISSING = pa.array(["", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"])
CLOCK = r"^(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:\.\d*)?)$"
PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Table:
    """Columns are asked for by position, and only those that are asked for must be well formed."""

    name: str
    header: list[str] | None
    columns: list[pa.Array]  # [R] each
    lines: np.ndarray  # [R]: each row's line in the file, from 1
    decimal: str | None = None  # "." or ","; None: as the table's own numbers show
    separator: str = ","

    def __len__(self) -> int:
        return len(self.lines)

    def numbers(self, column: int) -> np.ndarray:
        """float64 [R], NaN where a cell is empty. Any other cell that is no number is an InputError."""
        cells = self.columns[column]
        if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
            cells = self._plain(column)
        try:
            values = pc.cast(cells, pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            row = _first(pc.invert(pc.match_substring_regex(cells, PLAIN)))
            advice = ". Save it with no unit or currency sign" * any(map(str.isdigit, str(cells[row])))
            raise self.fault(row, column, f"is not a number{advice}") from None
        if np.isinf(values).any():
            raise self.fault(int(np.isinf(values).argmax()), column, "is not a finite number")
        return values

    def seconds(self, column: int) -> np.ndarray | None:
        """float64 [R] since the earliest, if the column holds timestamps or ISO 8601 dates; else None."""
        cells = self.columns[column]
        if not pa.types.is_timestamp(cells.type):
            cells = self._filled(column)
        for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
            try:
                times = pc.cast(pc.cast(cells, kind), pa.int64())
            except pa.ArrowInvalid:
                continue
            return pc.subtract(times, pc.min(times)).to_numpy(zero_copy_only=False) / 1e9
        return None

    def clock_seconds(self, column: int) -> np.ndarray | None:
        """float64 [R], if the column begins with a clock's reading such as 11:42.5 or 1:02:03; else None."""
        cells = pc.replace_substring(self._filled(column), ",", ".")
        fits = pc.match_substring_regex(cells, CLOCK)
        if not fits[_first(pc.is_valid(fits))].as_py():
            return None
        if not pc.all(fits).as_py():
            raise self.fault(_first(pc.invert(fits)), column, "is not a time such as 11:42.5")
        hours, minutes, seconds = (
            pc.cast(pc.utf8_lpad(part, 1, "0"), pa.float64()).to_numpy(zero_copy_only=False)
            for part in pc.extract_regex(cells, CLOCK).flatten()
        )
        return 3600 * hours + 60 * minutes + seconds

    def keys(self, column: int) -> tuple[np.ndarray, list[str]]:
        """A column of names or ids, as indices [R] into its sorted values; -1 where a cell is empty."""
        cells = self.columns[column]
        cells = (cells if pa.types.is_integer(cells.type) else self._filled(column)).dictionary_encode()
        index, names = cells.indices.fill_null(-1).to_numpy(), cells.dictionary.to_pylist()
        distinct = Table(self.name, None, [cells.dictionary], np.zeros(len(names), int), self._decimal_mark)
        try:  # 7, 07 and 7.0 are one id, and 7 comes before 10
            values = distinct.numbers(0)
            if np.abs(values).max(initial=0) >= 2**53:
                values = np.array(names)
        except InputError:
            values = np.array(names)
        values, order = np.unique(values, return_inverse=True)
        return np.append(order, -1)[index], [str(value).removesuffix(".0") for value in values.tolist()]

    def spellings(self, column: int, index: np.ndarray, names: list[str]) -> list[str]:
        """The names from `keys`, with the leading zeros that each has in its first cell."""
        keys, rows = np.unique(index, return_index=True)
        cells = pc.cast(self.columns[column].take(rows[keys >= 0]), pa.large_string()).to_pylist()
        return [cell if cell.isdigit() else name for cell, name in zip(cells, names, strict=True)]

    def integers(self, column: int) -> np.ndarray:
        """int64 [R], exact even past 2^53. An empty cell, a fraction or a rounded id is an InputError."""
        cells = self.columns[column]
        if not cells.null_count and not pa.types.is_floating(cells.type):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                return pc.cast(cells, pa.int64()).to_numpy()
        values = self.numbers(column)
        if (unfit := values != np.rint(values)).any():
            raise self.fault(int(unfit.argmax()), column, "is not a whole number")
        if (long := np.abs(values) >= 2**53).any():
            what = "is a long number, in a column that is not all plain digits, so it may have been rounded"
            raise self.fault(int(long.argmax()), column, what)
        return values.astype(np.int64)

    def fault(self, row: int, column: int, what: str) -> InputError:
        title = repr(self.header[column]) if self.header and self.header[column] else column + 1
        cell = str(self.columns[column][row])[:40]
        return InputError(f"{self.name}, line {self.lines[row]}, column {title}: {cell!r} {what}.")

    def _filled(self, column: int) -> pa.Array:
        """The column as text, with null for an empty cell."""
        try:
            cells = pc.cast(self.columns[column], pa.large_string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise self.fault(0, column, "is neither a number nor text") from None
        return pc.if_else(pc.is_in(pc.ascii_lower(cells), MISSING), None, cells)

    def _plain(self, column: int) -> pa.Array:
        """The column's numbers with a decimal point and no thousands separators."""
        cells, mark = self._filled(column), self._decimal_mark
        if mark is None:
            self._refuse_ambiguous(column, cells)
        unusual = pc.match_substring_regex(cells, r"[^-+\deE]" if mark == "," else r"[^-+\deE.]")
        if not pc.any(unusual).as_py():
            return cells
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        thousands = "[" + ("." if mark == "," else ",") + "' \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
        grouped = rf"^[-+]?[1-9]\d{{0,2}}({thousands}\d{{3}})+([{mark or '.'}]\d*)?$"
        is_grouped = pc.match_substring_regex(cells, grouped)
        if mark == ",":
            stray = pc.and_not(pc.match_substring(cells, "."), is_grouped)
            if pc.any(stray).as_py():
                raise self.fault(
                    _first(stray), column, "has a decimal point, but the table has decimal commas"
                )
        if pc.any(is_grouped).as_py():
            cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, thousands, ""), cells)
        return pc.replace_substring(cells, ",", ".") if mark == "," else cells

    def _refuse_ambiguous(self, column: int, cells: pa.Array) -> None:
        """1,200 may always be read in two ways, and so may 1.200 where a European spreadsheet writes it."""
        has_whole = self.separator == "\t" and pc.any(pc.match_substring_regex(cells, r"^[1-9]\d*$")).as_py()
        grouped = r"\d{1,3}," + (r"|[1-9]\d{0,2}\." if self.separator == ";" or has_whole else "")
        unsure = pc.match_substring_regex(cells, rf"^\D?({grouped})\d{{3}}$")
        if pc.any(unsure).as_py():
            what = "may have a decimal mark or a thousands separator. Set dataset.decimal to ',' or '.'"
            raise self.fault(_first(unsure), column, what)

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark of most numbers that read in only one way, as 0,125 and 1.5 can and 1,125 cannot."""
        if self.decimal:
            return self.decimal
        spread = np.unique(np.linspace(0, len(self) - 1, 10_000, dtype=int))
        texts = [cells.take(spread) for cells in self.columns if pa.types.is_large_string(cells.type)]

        def count(pattern: str) -> int:
            return sum(pc.match_substring_regex(cells, pattern).true_count for cells in texts)

        commas, points = (
            count(rf"^\D?(\d[\d{other} ']*)?[{mark}]\d+([eE][-+]?\d+)?$")
            - count(rf"^\D?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
            for mark, other in (",.", ".,")
        )
        if commas or points:
            return "," if commas > points else "."
        return "," if self.separator == ";" and count(r"^\D?\d+,\d+$") else None


def read_table(
    path: str | Path, decimal: str | None = None, is_expected: Callable[[str], bool] = lambda name: False
) -> Table:
    """Read a file, less its empty rows. `is_expected` tells a column's name from a title or a unit."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
        if is_parquet:
            return _read_parquet(path, decimal)
        with _unpacked(path) as stream:
            content = bytearray()
            while block := stream.read(1 << 24):
                content += block
                if len(content) > MAX_TEXT_BYTES:
                    raise InputError(
                        f"{path} holds over {MAX_TEXT_BYTES >> 30} GiB of text. Save it as Parquet."
                    )
    except (*DAMAGE, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    header, columns, lines, separator = parse_text(content, str(path), is_expected)
    columns = [pc.utf8_trim(cells, ' \t"\N{NO-BREAK SPACE}') for cells in columns]
    keep = np.any([pc.not_equal(cells, "") for cells in columns], axis=0)
    keep &= ~np.asarray(pc.match_substring_regex(columns[0], "^#($|[^N])"))
    if header:  # files that were joined repeat it
        keep &= ~np.all([pc.equal(cells, name) for cells, name in zip(columns, header, strict=True)], axis=0)
    return Table(
        str(path), header, [cells.filter(keep) for cells in columns], lines[keep], decimal, separator
    )


def _unpacked(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return pa.input_stream(path)  # unpacks .gz, .bz2 and .zst
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        names = [name for name in names if not is_litter(PurePosixPath(name))]
        names = [name for name in names if name.lower().endswith(SUFFIXES)] or names  # less any README
        if not names:
            raise InputError(f"{path} holds no file.")
        if len(names) > 1:
            raise InputError(
                f"{path} holds {len(names):,} files, such as {names[0]} and {names[1]}, but a zip is read "
                "only if it holds one table. Unpack it first."
            )
        return archive.open(names[0])  # stays open when the archive closes


def _read_parquet(path: Path, decimal: str | None) -> Table:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        rows, width = file.metadata.num_rows, file.metadata.num_columns
        if not 0 < rows * width <= MAX_CELLS:
            raise InputError(
                f"{path} has {rows:,} rows of {width} cells; it may hold 1 to {MAX_CELLS:,} cells."
            )
        table = file.read()
    columns = [
        cells.cast(pa.large_string()) if cells.type == pa.string() else cells for cells in table.columns
    ]
    columns = [cells.combine_chunks() for cells in columns]
    return Table(str(path), table.column_names, columns, np.arange(1, rows + 1), decimal)


def _first(mask: pa.Array) -> int:
    return max(0, pc.index(mask, True).as_py())
