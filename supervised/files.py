"""The files that `data` names, be it one file, a folder or an archive."""

import bz2
import gzip
import json
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from ..experiment.errors import InputError
from .data_source import files_in

MAX_BYTES = 1 << 30  # of all files that are read, once unpacked
ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".zip")
COMPRESSED = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
DAMAGE = (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, RuntimeError)

Wanted = Callable[[PurePosixPath], bool]
Opener = Callable[[], Any]


def list_files(path: Path, wanted: Wanted) -> list[PurePosixPath]:
    """The names that `read_files` would give."""
    return list(_each(path, wanted, lambda opener: None))


def read_files(path: Path, wanted: Wanted, max_bytes: int = MAX_BYTES) -> dict[PurePosixPath, bytes]:
    """The wanted files, sorted by name. Archives in a folder count only if no wanted file lies beside them.

    A name is the one in the archive, or else the file's whole path less any .gz, .xz or .bz2.
    """
    room = max_bytes

    def read(opener: Opener) -> bytes:
        nonlocal room
        content = bytearray()
        with opener() as stream:
            while block := stream.read(1 << 20):
                content += block
                if (room := room - len(block)) < 0:
                    raise InputError(
                        f"{path} holds over {max_bytes / 2**30:g} GiB once unpacked. Give a part of it."
                    )
        return bytes(content)

    return _each(path, wanted, read)


def _each[Content](
    path: Path, wanted: Wanted, read: Callable[[Opener], Content]
) -> dict[PurePosixPath, Content]:
    files = list(files_in(path)) if path.is_dir() else [path]
    loose = [file for file in files if not is_archive(file) and wanted(_unpacked_name(file))]
    found: dict[PurePosixPath, Content] = {}
    for file in loose or filter(is_archive, files):
        try:
            for name, opener in _members(file):
                if loose or (not is_litter(name) and wanted(name)):
                    content = read(opener)
                    if found.setdefault(name, content) != content:
                        raise InputError(f"{path} holds two different files named {name}. Keep one.")
        except tarfile.ReadError:  # its own message lists every format that was tried
            raise InputError(
                f"Cannot read {file}: it is cut short, or no tar archive. Get a new copy."
            ) from None
        except DAMAGE as error:
            raise InputError(f"Cannot read {file}: {error}. If it is damaged, get a new copy.") from None
    return dict(sorted(found.items()))


def is_archive(file: Path) -> bool:
    return file.name.lower().endswith(ARCHIVES)


def is_litter(name: PurePosixPath) -> bool:
    """Whether an archive's member is hidden, or one that macOS has added."""
    return any(part.startswith((".", "__MACOSX")) and part != ".." for part in name.parts)


def decode(content: bytes, name: PurePosixPath) -> str:
    try:
        return content.decode(json.detect_encoding(content))  # UTF-8, -16 or -32
    except UnicodeDecodeError as error:
        if error.encoding != "utf-8" or content.startswith(b"%PDF") or b"\0" in content:
            raise InputError(
                f"{name} is damaged, or no plain text. Save it as plain text in UTF-8."
            ) from None
        line = len(error.object[: error.start + 1].splitlines())
        raise InputError(
            f"{name}, line {line}, is not UTF-8 text. Save the file as UTF-8. If it is in Windows-1252 "
            "(ANSI), `iconv -f cp1252 -t utf-8 OLD > NEW` does so."
        ) from None


def _members(file: Path) -> Iterator[tuple[PurePosixPath, Opener]]:
    if not is_archive(file):
        yield _unpacked_name(file), partial(COMPRESSED.get(file.suffix.lower(), open), file, "rb")
    elif file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield PurePosixPath(entry.filename), partial(zipped.open, entry)
    else:
        with tarfile.open(file) as tar:
            for member in tar:
                if member.isfile():
                    yield PurePosixPath(member.name), partial(tar.extractfile, member)


def _unpacked_name(file: Path) -> PurePosixPath:
    name = PurePosixPath(file.absolute().as_posix())
    return name.with_suffix("") if name.suffix.lower() in COMPRESSED else name
