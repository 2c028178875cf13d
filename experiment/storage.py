"""A folder on a disk or in a bucket, used only in ways that both allow: whole files in, whole files out."""

import os
import re
import uuid
from contextlib import suppress
from pathlib import Path

from pyarrow.fs import FileSelector, FileSystem, FileType, LocalFileSystem

from .errors import InputError

PARTIAL_PREFIX = ".partial-"


class Storage:
    """Files under a local path or a URI. Names are relative and use forward slashes."""

    def __init__(self, location: str | Path) -> None:
        text = str(location)
        if not text.strip():
            raise InputError("The folder's name is empty.")
        if re.match(r"[\w+]+://[^/@]*:[^@]*@", text):
            raise InputError("A URI is printed and logged, so it must hold no password. Use the environment.")
        try:
            if "://" in text:
                self._fs, root = FileSystem.from_uri(text)
            else:
                self._fs, root = LocalFileSystem(), str(Path(text).expanduser().resolve())
        except (ValueError, OSError, ImportError, RuntimeError) as error:
            raise InputError(f"Cannot use {text} as a folder: {error}") from None
        self._root = root.rstrip("/")
        self.local = Path(root) if isinstance(self._fs, LocalFileSystem) else None
        self.path = str(self.local or text)  # absolute, so that it can be handed to another process
        self.name = self._root.rpartition("/")[2]

    def path_of(self, name: str) -> str:
        """The path or URI of something in this folder. A URI's options stay at its end."""
        base, mark, options = (self.path, "", "") if self.local else self.path.partition("?")
        return f"{base.rstrip('/')}/{name}{mark}{options}"

    def read(self, name: str) -> bytes | None:
        """The file's content, or None if there is no such file."""
        try:
            with self._fs.open_input_stream(self._full(name), compression=None) as stream:
                return stream.read()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write(self, name: str, content: bytes) -> None:
        """Replace a file. A reader sees the old content or the new, even if the writer dies halfway."""
        if self.local is None:  # an object appears only once its upload is complete
            with self._fs.open_output_stream(self._full(name), compression=None) as stream:
                stream.write(content)
            return
        target = self.local / name
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(PARTIAL_PREFIX + uuid.uuid4().hex)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def exists(self, name: str = "") -> bool:
        return self._type(name) != FileType.NotFound

    def is_file(self, name: str = "") -> bool:
        return self._type(name) == FileType.File

    def children(self, name: str = "") -> list[str]:
        """The names of the files and folders directly in a folder; none if it does not exist."""
        entries = self._fs.get_file_info(FileSelector(self._full(name), allow_not_found=True))
        return sorted(entry.base_name for entry in entries if not entry.base_name.startswith(PARTIAL_PREFIX))

    def files(self, name: str = "") -> list[str]:
        """Every file below a folder, relative to that folder."""
        folder = self._full(name)
        entries = self._fs.get_file_info(FileSelector(folder, allow_not_found=True, recursive=True))
        paths = (entry.path for entry in entries if entry.is_file)
        return sorted(path.lstrip("/").removeprefix(folder.lstrip("/") + "/") for path in paths)

    def remove(self, name: str) -> None:
        """Remove a file or a whole folder, if it exists."""
        with suppress(FileNotFoundError):
            if self.is_file(name):
                self._fs.delete_file(self._full(name))
            elif self.exists(name):
                self._fs.delete_dir(self._full(name))

    def download(self, name: str, target: Path) -> None:
        """Copy the content of a folder into the local folder `target`."""
        for file in self.files(name):
            content = self.read(f"{name}/{file}" if name else file)
            if content is not None and ".." not in file.split("/"):
                (target / file).parent.mkdir(parents=True, exist_ok=True)
                (target / file).write_bytes(content)

    def _type(self, name: str) -> FileType:
        return self._fs.get_file_info(self._full(name)).type

    def _full(self, name: str) -> str:
        return f"{self._root}/{name}" if name else self._root or "/"
