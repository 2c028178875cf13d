"""The files of an image data set, whether they lie in a folder or in an archive."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from lzma import LZMAError
from pathlib import Path
from typing import NamedTuple

import psutil

from ...experiment.errors import InputError
from ..data_source import files_in

ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
UNPACKING_FAULTS = (OSError, EOFError, zlib.error, LZMAError, tarfile.TarError, zipfile.BadZipFile)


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


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES)


def list_folder(folder: Path) -> list[File]:
    depth = len(folder.parts)
    return _shown([File(path.parts[depth:], path) for path in files_in(folder)])


def list_archive(archive: Path) -> list[File]:
    """Read into memory, and never written out. Links are left out."""
    try:
        return _shown([File(Path(name).parts, archive, content) for name, content in _members(archive)])
    except (*UNPACKING_FAULTS, RuntimeError) as error:  # the last: a zip with a password
        reason = str(error).partition("\n")[0].rstrip(":.")
        raise InputError(f"Cannot unpack {archive} ({reason}). Is its download complete?") from None


def _members(archive: Path) -> Iterator[tuple[str, bytes]]:
    left = most_bytes()

    def make_room(size: int) -> None:
        nonlocal left
        if (left := left - size) < 0:
            raise InputError(f"{archive} is too large to unpack in memory. Unpack it, and give its folder.")

    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as packed:
            make_room(sum(entry.file_size for entry in packed.infolist()))
            yield from ((each.filename, packed.read(each)) for each in packed.infolist() if not each.is_dir())
        return
    with tarfile.open(archive) as packed:
        for member in packed:
            if member.isfile() and (stream := packed.extractfile(member)):
                make_room(member.size)
                yield member.name, stream.read()


def _shown(files: list[File]) -> list[File]:
    """In the order of their names, without what a desktop hides among them."""
    shown = (file for file in files if not any(part.startswith((".", "__MACOSX")) for part in file.parts))
    return sorted(shown, key=lambda file: file.parts)
