"""The file or folder behind `data`: where it is, and whether it is still the one that a run began with."""

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from ..experiment.errors import InputError
from ..experiment.run_folder import DESKTOP_LITTER
from ..experiment.storage import Storage

MOST_HASHED_BYTES = 4 << 30  # past this, only the files' names and sizes are compared
RESULT_MARKS = {"metrics.jsonl", ".lease"}  # a folder that holds one is a run or a sweep, not data


def lasting_name(data: str) -> str:
    """A name for `data` that holds in any folder. In a job it stays relative: the upload is temporary."""
    return data if _in_job() or "://" in data else os.path.abspath(Path(data).expanduser())  # noqa: PTH100


def local_path(data: str) -> Path:
    """Where the data can be read. What lies in a bucket is downloaded once in each process."""
    if not data.strip():
        raise InputError("data is empty. Give the path of a file or folder.")
    if "://" in data:
        return _download(data)
    path = Path(data).expanduser()
    if not os.path.exists(path):  # noqa: PTH110  (unlike Path.exists, it takes any text)
        neighbours = [each.name for each in path.parent.glob("*")] if os.path.isdir(path.parent) else []  # noqa: PTH112
        nearest = get_close_matches(path.name, neighbours, n=1)
        hint = f" Did you mean {path.with_name(nearest[0])}?" if nearest else ""
        if _in_job():
            hint += (
                " A job seeks an absolute path on the cluster. To upload data from your own machine, give "
                "data=PATH relative to the folder that you submit from."
            )
        raise InputError(f"data: there is no file or folder {data}.{hint}")
    return path


def training_data(data: str) -> Path:
    """As `local_path`, for the data that a run has stored. A file with a similar name is no help here."""
    if "://" not in data and not os.path.exists(Path(data).expanduser()):  # noqa: PTH110
        raise InputError(f"The run's data are no longer at {data}. Add data=PATH to say where they are now.")
    return local_path(data)


def fingerprint(path: Path) -> str:
    """A hash of the content, which does not change when the data are moved or copied."""
    try:
        files = list(files_in(path)) if path.is_dir() else [path]
        if not all(file.is_file() for file in files):
            raise InputError(f"data: {path} is a pipe or a device, which a run could not read again.")
        sizes = [file.stat().st_size for file in files]
        digest, is_small = hashlib.sha256(), sum(sizes) <= MOST_HASHED_BYTES
        for file, size in zip(files, sizes, strict=True):
            digest.update(os.fsencode(f"{file.relative_to(path).as_posix()}:{size}:"))
            if is_small:
                with file.open("rb") as stream:
                    digest.update(hashlib.file_digest(stream, "sha256").digest())
    except OSError as error:
        raise InputError(f"data: cannot read {error.filename or path}: {error.strerror}.") from None
    return f"sha256:{digest.hexdigest()[:32]}"


def _in_job() -> bool:
    return os.environ.get("HUDDLE_JOB_FOLDER") == str(Path.cwd())


def files_in(folder: Path) -> Iterator[Path]:
    """The files that count as data, in order: none that is hidden, or lies in a run or a sweep."""
    children = sorted(folder.iterdir())
    if any(child.name in RESULT_MARKS for child in children):
        return
    for child in children:
        if child.name.startswith(".") or child.name in DESKTOP_LITTER:
            continue
        if child.is_file():
            yield child
        elif child.is_dir() and not folder.resolve().is_relative_to(child.resolve()):  # no link back up
            yield from files_in(child)


@cache
def _download(uri: str) -> Path:
    storage = Storage(uri)
    if storage.local:
        return local_path(str(storage.local))
    folder = Path(tempfile.mkdtemp(prefix="huddle-data-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    target = folder / storage.name
    try:
        if storage.is_file():
            target.write_bytes(storage.read("") or b"")
        else:
            storage.download("", target)
    except OSError as error:
        raise InputError(f"data: cannot read {uri}: {error}") from None
    if not target.exists():
        raise InputError(f"data: there is no file or folder {uri}.")
    return target
