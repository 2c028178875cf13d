"""The files that a command makes: refused early, never replaced by accident, and never left half written."""

import os
from pathlib import Path

from ..experiment.errors import InputError
from ..experiment.storage import Storage


def check_output(path: str | Path, *, force: bool) -> Path:
    """The local file `path`, if it can be written. Call this before the work that makes its content."""
    if "://" in str(path):
        raise InputError(f"The output must be on a disk, and {path} is a URI.")
    file = Path(path).expanduser()
    try:
        if file.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        if file.exists() and not force:
            raise InputError(f"{path} exists already. Choose another name, or replace it with --force.")
        nearest = next(parent for parent in file.absolute().parents if parent.exists())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}: {nearest} is not a folder that you may write to.")
    return file


def check_not_input(path: str | Path, source: str | None) -> None:
    """Not even --force replaces the file that a command reads, or one in the folder that it reads."""
    if source is None:
        return
    file, read = (os.path.realpath(Path(each).expanduser()) for each in (path, source))
    if os.path.isfile(file) and Path(file).is_relative_to(read):  # noqa: PTH113  (it takes any text)
        raise InputError(f"{path} is among the data that are read, and would be lost. Choose another name.")


def write_output(path: str | Path, content: bytes, *, force: bool) -> Path:
    """Write the whole file or nothing, and make the folders above it."""
    file = check_output(path, force=force)
    Storage(file.parent).write(file.name, content)
    return file
