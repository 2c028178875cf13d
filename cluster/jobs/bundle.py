"""What a job uploads: Huddle's own source as huddle/, and the files that the user's command needs.

The list is explicit. Ray's own upload of a folder would take .env and old runs, and drop ignored files.
"""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

from ...experiment.errors import InputError
from ...experiment.private_files import is_private
from .on_node import USER_FILES
from .secrets import SecretGuard

log = logging.getLogger(__name__)

SOURCE = Path(__file__).parents[2]  # the checkout, or huddle/ in site-packages
PACKAGES = ("analysis", "cli", "cluster", "experiment", "models", "pettingzoo_envs", "rl", "supervised")
# A folder that holds one of these is a run, a sweep, W&B's own folder or a virtual environment.
LEFT_OUT_MARKS = {"metrics.jsonl", ".lease", "latest-run", "pyvenv.cfg"}
MAX_BYTES = 95 * 2**20  # Ray's dashboard refuses an upload past 100 MiB


class Bundle:
    """The user's files by their path in the job's working folder."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self._guard = SecretGuard()
        self._size = 0

    def add_content(self, name: str, content: bytes, origin: str) -> None:
        if name.partition("/")[0] in ("huddle", "huddle.py"):
            raise InputError(f"{origin} would hide Huddle's own package in the job. Give it another name.")
        if name in self.files:
            if self.files[name] != content:
                raise InputError(f"Two different files would both be {name} in the job. Rename {origin}.")
            return
        self._guard.check(content, origin)
        self.files[name] = content
        self._size += len(content)

    def add_file(self, name: str, file: Path) -> None:
        if is_private(file.name) or is_private(file.resolve().name):
            raise InputError(f"{file} is hidden or looks like a key, and such files are never uploaded.")
        try:
            size = file.stat().st_size
            if name not in self.files and self._size + size > MAX_BYTES:
                raise InputError(
                    f"With {file} ({size / 2**20:,.0f} MiB) the upload passes its limit of "
                    f"{MAX_BYTES >> 20} MiB. Put large data on shared storage and give its absolute path."
                )
            self.add_content(name, file.read_bytes(), str(file))
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None

    def add_in_place(self, path: Path) -> None:
        """Add a file or folder under the current folder, at the same relative path."""
        relative = Path(os.path.relpath(path))
        if relative.parts[:1] == ("..",):
            raise InputError(
                f"{path} lies outside the current folder, so it has no place in the job. "
                "Submit from a folder that holds it."
            )
        if not path.is_dir():
            self.add_file(relative.as_posix(), path)
            return
        if relative.parts and is_private(relative.name):
            raise InputError(f"{path} is hidden or looks like keys, and such folders are never uploaded.")
        left_out: list[Path] = []
        for file in _walk(relative, left_out):
            self.add_file(file.as_posix(), file)
        if left_out:
            more = f" and {len(left_out) - 8} more" if len(left_out) > 8 else ""
            log.info("Not uploaded (hidden, keys or results): %s%s", ", ".join(map(str, left_out[:8])), more)

    def stage(self, folder: Path) -> Path:
        """Write the package to upload into `folder`, and return its path."""
        found = (file for package in PACKAGES for file in _walk(SOURCE / package, []))
        own = (file for file in found if file.with_name("__init__.py").exists())
        files = {str(file.relative_to(SOURCE)): file.read_bytes() for file in own}
        files["__init__.py"] = b""  # so that no part of a Huddle installed on the node mixes in
        files |= {f"{USER_FILES}/{name}": content for name, content in self.files.items()}
        package = folder / "huddle"
        for name, content in files.items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            (package / name).write_bytes(content)
        return package


def _walk(folder: Path, left_out: list[Path]) -> Iterator[Path]:
    """The files below `folder` that may be uploaded. Links to folders are not followed."""
    children = sorted(folder.iterdir())
    if any(child.name in LEFT_OUT_MARKS for child in children):
        left_out.append(folder)
        return
    for child in children:
        if child.name == "__pycache__":
            continue
        if is_private(child.name) or is_private(child.resolve().name):
            left_out.append(child)
        elif child.is_file():
            yield child
        elif child.is_dir() and not child.is_symlink():
            yield from _walk(child, left_out)
        else:
            left_out.append(child)
