"""The data that a user's game reads: seeing which files it opens, and having it read a run's copy of them."""

import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import chdir, contextmanager, suppress
from functools import cache
from pathlib import Path
from traceback import walk_stack
from typing import Any, NamedTuple

import numpy as np

from ..experiment.errors import InputError
from .adapter import ParallelTeamEnv
from .loading_files import is_left_out
from .team_env import Arrays, Outcome

log = logging.getLogger(__name__)

# These read sources and search folders for their own ends, not for the game's.
_MACHINERY = (
    *("_frozen_importlib", "importlib._bootstrap", "importlib.metadata", "importlib_metadata"),
    *("pkg_resources", "linecache", "numba", f"{__package__}.loading_files"),
)
_watcher = threading.local()
_moving = threading.RLock()  # all threads share one working directory


class Access(NamedTuple):
    path: Path  # as the game spelled it
    writes: bool


@contextmanager
def watching(sources: Collection[Path]) -> Iterator[list[Access]]:
    """Yield a list that gathers the files opened, and folders listed, for the code in `sources`."""
    _install_hook()
    _watcher.sources, _watcher.seen = set(map(str, sources)), []
    try:
        yield _watcher.seen
    finally:
        del _watcher.seen


@cache
def _install_hook() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in {"open", "os.listdir", "os.scandir"} or not hasattr(_watcher, "seen"):
        return
    if isinstance(arguments[0], int):  # a file that is open already
        return
    for frame, _ in walk_stack(sys._getframe()):
        if frame.f_code.co_filename in _watcher.sources:
            break
        if str(frame.f_globals.get("__name__")).startswith(_MACHINERY):
            return
    writes = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND))
    _watcher.seen.append(Access(Path(os.fsdecode(arguments[0] or ".")), writes))


def data_files(
    seen: Iterable[Access], names: Iterable[Path], arguments: Any, root: Path, working: Path
) -> Iterator[tuple[str, Path]]:
    """(Place in the copy, file) for what the game read, and for the files among `names` and its arguments.

    The copy stands both for `root`, where the game's imports start, and for the `working` folder.
    """
    given = [Path(text) for text in _texts(arguments)]
    # What the user gives by its absolute path stays where it is, and so does installed data.
    staying = [path for path in given if path.is_absolute() and not root.is_relative_to(path)]
    staying += [path for path in map(Path, {sys.prefix, sys.base_prefix}) if not root.is_relative_to(path)]
    read = dict.fromkeys(access.path for access in seen if not access.writes)
    written = {working / access.path for access in seen if access.writes}
    for path in dict.fromkeys([*read, *names, *(path for path in given if not path.is_absolute())]):
        base = root if path.is_relative_to(root) else working
        whole = working / path
        is_ours = whole.is_relative_to(base) and not (path.is_absolute() and base == base.parent)
        if not is_ours or whole in written or (path.is_absolute() and any(map(path.is_relative_to, staying))):
            continue
        place = Path(os.path.relpath(whole, base))
        is_outside = place.parts[:1] == ("..",)
        if path not in read:
            files = [base / place] if not is_outside and os.path.isfile(whole) else []  # noqa: PTH113
        elif not whole.exists():
            continue
        elif is_outside:
            raise InputError(
                f"The game reads {path}, which lies outside {base} and so has no place in a run's copy of "
                "the game. Move it into that folder, or pass its absolute path to the game as an argument."
            )
        else:
            files = _with_its_like(base / place, base)
            if is_left_out(whole, base):
                log.warning("The game reads %s, but hidden files and keys are never copied.", path)
        for file in files:
            if file.is_file() and not is_left_out(file, base):
                yield file.relative_to(base).as_posix(), file


def _with_its_like(path: Path, base: Path) -> list[Path]:
    """Another episode may pick another file of a listed folder, or map2.txt in place of map1.txt."""
    if path.is_dir():
        return sorted(path.iterdir() if path == base else path.rglob("*"))
    pattern = re.compile(r"\d+".join(map(re.escape, re.split(r"\d+", path.name))))
    return sorted(other for other in path.parent.iterdir() if pattern.fullmatch(other.name))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


@contextmanager
def working_in(folder: Path | None) -> Iterator[None]:
    """Within the block, relative paths lead into this copy of a game's files. None changes nothing."""
    if folder is None:
        yield
        return
    with _moving, chdir(folder):
        try:
            yield
        except FileNotFoundError as error:
            missing = Path(os.fsdecode(error.filename or ""))
            if missing.is_absolute() and not missing.is_relative_to(folder.parent):
                raise
            with suppress(ValueError):
                missing = missing.relative_to(folder)
            raise InputError(
                f"The game needs {missing if error.filename else f'a file ({error})'}, which is not in the "
                "run's copy of its files. Pass its absolute path to the game as an argument, or, unless it "
                "is hidden or a key, name it or its folder in the source, as in "
                'Path(__file__).parent / "maps", and train again.'
            ) from None


class CopiedTeamEnv(ParallelTeamEnv):
    """Plays a user's game with the copy of its files as the working directory."""

    def __init__(self, folder: Path, make_game: Callable[[], Any], games: int, with_state: bool) -> None:
        self._folder = folder
        super().__init__(make_game, games, with_state)

    def reset(self, which: np.ndarray) -> None:
        with working_in(self._folder):
            super().reset(which)

    def step(self, actions: dict[str, Arrays]) -> Outcome:
        with working_in(self._folder):
            return super().step(actions)
