"""A run's folder: its config, metrics, checkpoints and game files, and the right to write them."""

import atexit
import itertools
import json
import logging
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from . import checkpoints, lease, metrics_log
from .config import GAME_FOLDER
from .errors import InputError
from .storage import Storage
from .versions import versions
from .yaml_text import dump_yaml, parse_yaml

log = logging.getLogger(__name__)

CONFIG = "config.yaml"
DEFAULT_PARENT = Path("runs")
DESKTOP_LITTER = {".DS_Store", "Thumbs.db", "lost+found"}


class RunFolder:
    """Made by `create` or `open`. A folder that is open for writing is a context manager."""

    def __init__(self, location: str | Path) -> None:
        self.storage = Storage(location)
        self.path = self.storage.path
        self.metrics = metrics_log.MetricsLog(self.storage, self.check_lease)
        # Metrics are made durable first, so that a resumed run never finds a gap before its checkpoint.
        self.checkpoints = checkpoints.Checkpoints(self.storage, before_write=self.metrics.flush)
        self._lease: lease.Lease | None = None
        self._is_new = False
        self._game_copy: Path | None = None

    @classmethod
    def create(
        cls, out: str | Path | None, name: str, config: Mapping[str, Any], game_files: Mapping[str, Path] = {}
    ) -> Self:
        """Start a run in `out`, which must be new or empty, or by default in runs/<name>-<time>.

        `game_files` maps names under game/ to files.
        """
        with _as_input_error(f"Cannot create a run in {out or DEFAULT_PARENT}"):
            folder = cls(_reserve_default_folder(name) if out is None else out)
            folder._refuse_if_used()
            folder._lease = lease.Lease(folder.storage)
            try:
                folder._refuse_if_used()  # another run may have come and gone since the first look
                folder._is_new = True
                folder.storage.remove(GAME_FOLDER)
                for relative, file in game_files.items():
                    folder.storage.write(f"{GAME_FOLDER}/{relative}", file.read_bytes())
                folder.write_config(config)  # last, since this is what makes the folder a run
            except BaseException:
                folder.close(failed=True)
                raise
        log.info("Run folder: %s", folder.path)
        return folder

    @classmethod
    def open(cls, path: str | Path, *, write: bool = False) -> Self:
        with _as_input_error(f"Cannot open the run {path}"):
            folder = cls(path)
            if not folder.storage.is_file(CONFIG):
                raise InputError(_no_run_message(str(path), folder.storage))
            if write and b"versions:" not in (folder.storage.read(CONFIG) or b""):
                raise InputError(f"{path} is not a run: its {CONFIG} has no `versions` block.")
            if write:
                folder._lease = lease.Lease(folder.storage)
        return folder

    @staticmethod
    def exists(path: str | Path) -> bool:
        """Whether `path` holds a run, which `open` takes and `create` refuses."""
        return Storage(path).is_file(CONFIG)

    def read_config(self) -> dict[str, Any]:
        """The resolved config, without its `versions` block."""
        return {key: value for key, value in self._read_config().items() if key != "versions"}

    def read_versions(self) -> dict[str, str]:
        return self._read_config().get("versions") or {}

    def _read_config(self) -> dict[str, Any]:
        origin = self.storage.path_of(CONFIG)
        config = parse_yaml(self.storage.read(CONFIG) or b"", origin)
        if not isinstance(config, dict):
            raise InputError(f"{origin} is damaged: it holds no keys.")
        return config

    def write_config(self, config: Mapping[str, Any]) -> None:
        """Huddle's versions are added to any that `config` brings, such as its game's."""
        known = versions() | config.get("versions", {})
        self.write(CONFIG, dump_yaml({**config, "versions": known}).encode())

    def read_json(self, name: str) -> Any:
        """The content of a small file such as evaluation.json; None if it is missing or damaged."""
        with suppress(ValueError):
            return json.loads(self.storage.read(name) or b"null")

    def write_json(self, name: str, data: Any) -> None:
        self.write(name, json.dumps(metrics_log.plain(data), indent=1).encode() + b"\n")

    def write(self, name: str, content: bytes) -> None:
        self.check_lease()
        self.storage.write(name, content)

    def remove(self, name: str) -> None:
        self.check_lease()
        self.storage.remove(name)

    def game_folder(self) -> Path | None:
        """A local folder that holds the user's game files; None if the run has none."""
        if not self.storage.exists(GAME_FOLDER):
            return None
        if self.storage.local:
            return self.storage.local / GAME_FOLDER
        if self._game_copy is None:
            self._game_copy = Path(tempfile.mkdtemp(prefix="huddle-game-"))
            atexit.register(shutil.rmtree, self._game_copy, ignore_errors=True)
            self.storage.download(GAME_FOLDER, self._game_copy)
        return self._game_copy

    def check_lease(self) -> None:
        if self._lease is None:
            raise RuntimeError(f"The run {self.path} is not open for writing.")
        self._lease.check()

    def close(self, *, failed: bool = False) -> None:
        """Give up the lease. A new run that failed with nothing to show is removed, to free its name."""
        if self._lease is None:
            return
        discarded = False
        try:
            self.metrics.flush()
            discarded = failed and self._is_new and not self.checkpoints.names() and not self.metrics.read()
            if discarded:
                for name in (CONFIG, GAME_FOLDER, metrics_log.FILE, "wandb.json", "wandb"):
                    self.storage.remove(name)
        except (OSError, lease.LeaseLost):
            if not failed:  # otherwise the first error is the one to report
                raise
        finally:
            self._lease.release()
            self._lease = None
        if discarded and self.storage.local:
            with suppress(OSError):
                (self.storage.local / lease.FOLDER).rmdir()
                if self.storage.local != Path.cwd():
                    self.storage.local.rmdir()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(failed=kind is not None)

    def _refuse_if_used(self) -> None:
        if self.storage.is_file():
            raise InputError(f"{self.path} is a file. A run needs a new or empty folder.")
        names = set(self.storage.children()) - DESKTOP_LITTER
        if CONFIG in names and names & {lease.FOLDER, metrics_log.FILE, checkpoints.FOLDER}:
            raise InputError(
                f"{self.path} already holds a run. Carry on with `huddle resume {shlex.quote(self.path)}`, "
                "or choose another folder."
            )
        if lease.FOLDER in names:  # left by a start that was killed before it wrote its config
            names -= {lease.FOLDER, GAME_FOLDER}
        if names:
            raise InputError(
                f"{self.path} is not empty (it holds {min(names)}). Choose a new or empty folder."
            )


@contextmanager
def _as_input_error(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{what}: {error}") from None


def _reserve_default_folder(name: str) -> Path:
    label = re.sub(r"[^\w.-]+", "_", name).strip("._-")[:60] or "run"
    stem = f"{label}-{time.strftime('%Y%m%d-%H%M%S')}"
    DEFAULT_PARENT.mkdir(exist_ok=True)
    for number in itertools.count(1):
        path = DEFAULT_PARENT / (stem if number == 1 else f"{stem}-{number}")
        with suppress(FileExistsError):
            path.mkdir()  # of two processes, only one succeeds
            return path
    raise AssertionError("unreachable")


def _no_run_message(given: str, storage: Storage) -> str:
    from difflib import get_close_matches

    message = f"There is no run at {given}" + (f": it has no {CONFIG}." if storage.exists() else ".")
    if storage.local is None:
        return message
    path = Path(given).expanduser()
    if run := next((parent for parent in path.parents[:3] if (parent / metrics_log.FILE).is_file()), None):
        return f"{given} is not a run, but lies inside one. Give the run's folder: {run}"
    places = (path, path.parent, DEFAULT_PARENT)
    runs = {str(file.parent) for place in places for file in place.glob(f"*/{CONFIG}")}
    nearest = get_close_matches(given, runs, n=1, cutoff=0.3)
    return f"{message} Did you mean {nearest[0]}?" if nearest else message
