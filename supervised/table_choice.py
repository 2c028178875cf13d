"""Which files of a folder are tables, and which column of a table a user means."""

import logging
import re
from pathlib import Path

from ..experiment.errors import InputError, unknown_name
from .data_source import files_in
from .files import is_archive
from .split_names import split_named
from .tables import SUFFIXES, Table

log = logging.getLogger(__name__)

PACKED = (".gz", ".bz2", ".zst", ".zip")


def table_files(path: Path, expected: str) -> list[Path]:
    """The file itself, or the tables directly in the folder, or failing those the ones in its subfolders.

    One that lies there packed too counts once.
    """
    if not path.is_dir():
        return [path]
    found: dict[Path, Path] = {}
    archives = []
    for file in files_in(path):
        unpacked = file.with_suffix("") if file.suffix.lower() in PACKED else file
        if unpacked.suffix.lower() in SUFFIXES and not file.name.startswith("~$"):
            found.setdefault(unpacked, file)
        elif is_archive(file):
            archives.append(file)
    if not found:
        advice = f"Unpack {archives[0]} first." if archives else f"Expected is {expected}."
        raise InputError(f"{path} holds no {', '.join(SUFFIXES)} file. {advice}")
    tables = [file for file in found.values() if file.parent == path] or list(found.values())
    _refuse_given_splits(path, tables)
    if rest := sorted({*found.values(), *archives} - {*tables}):
        message = "Passed over: %d file(s) such as %s. To read them too, put their tables beside %s."
        log.warning(message, len(rest), rest[0], tables[0])
    return tables


def _refuse_given_splits(folder: Path, tables: list[Path]) -> None:
    """Tables are pooled and split anew, which would train on those that were set aside."""
    splits = {
        split_named(part.partition(".")[0]): file
        for file in tables
        for part in file.relative_to(folder).parts
    }
    if "train" in splits and (held_out := splits.get("test") or splits.get("validation")):
        raise InputError(
            f"{held_out} is named as held-out data, but all tables of a folder are trained on. Give only the "
            "training tables as data, and score the others with `huddle eval RUN data=...`."
        )


def plain_title(title: str) -> str:
    """In lower case, with only letters and digits, and less a unit in brackets."""
    return re.sub(r"[(\[].*[)\]]$|[^a-z\d]", "", title.lower())


def column_titles(table: Table) -> list[str]:
    """A name for every column, and no name twice."""
    titles: dict[str, None] = {}
    for number, title in enumerate(table.header or [""] * len(table.columns), 1):
        titles[title if title and title not in titles else f"{title or 'column'} {number}"] = None
    return list(titles)


def find_column(table: Table, choice: str | int, key: str) -> int:
    """By its name, in any case, or else by its number from 1. `key` says in a message who asks."""
    titles = column_titles(table)
    for spelled in (titles, [title.casefold() for title in titles]):
        for name in (str(choice), str(choice).casefold()):
            if name in spelled:
                return spelled.index(name)
    if isinstance(choice, int) and 1 <= choice <= len(titles):
        return choice - 1
    advice = " The titles are not in UTF-8: save the table as CSV UTF-8." * ("\\x" in "".join(titles))
    raise InputError(f"{table.name}, for {key}: {unknown_name('column', choice, titles)}{advice}")
