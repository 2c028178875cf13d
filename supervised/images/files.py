"""The files of an image data set, whether they lie in a folder or in an archive."""

from pathlib import Path
from typing import NamedTuple

import psutil

from ..data_source import files_in
from ..files import is_archive, read_files


class File(NamedTuple):
    parts: tuple[str, ...]  # of its path within the data
    source: Path  # the file itself, or its archive
    content: bytes | None = None  # if it came from an archive

    def read(self) -> bytes:
        return self.source.read_bytes() if self.content is None else self.content

    def __str__(self) -> str:
        return str(self.source) if self.content is None else f"{'/'.join(self.parts)} in {self.source}"


def most_bytes() -> int:
    """What a data set may take of this machine's memory."""
    return psutil.virtual_memory().total * 2 // 3


def data_files(path: Path) -> list[File]:
    """In the order of their names. An archive is read into memory, and a folder's files are left unread."""
    if path.is_dir():
        depth = len(path.parts)
        files = [File(file.parts[depth:], file) for file in files_in(path)]
    elif is_archive(path):
        members = read_files(path, lambda _: True, most_bytes())
        files = [File(name.parts, path, content) for name, content in members.items()]
    else:
        files = [File((path.name,), path)]
    shown = (file for file in files if not any(part.startswith((".", "__MACOSX")) for part in file.parts))
    return sorted(shown, key=lambda file: file.parts)
