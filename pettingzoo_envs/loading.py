"""Games by name: a built-in game, a PettingZoo registry id, `module:callable` or `file.py:callable`."""

import hashlib
import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from traceback import walk_tb
from typing import Any

from ..experiment.errors import InputError, unknown_name
from ..experiment.versions import VERSION
from .adapter import ParallelTeamEnv
from .loading_data import CopiedTeamEnv, data_files, watching, working_in
from .loading_factories import name_of
from .loading_files import check_size, import_file, named_paths, needed_files
from .loading_names import (
    TURN_BASED,
    Origin,
    find_factory,
    is_batched,
    locate,
    naming_missing_packages,
    registry_entry,
)
from .loading_wrappers import wrap
from .signatures import parameters_of
from .team_env import TeamEnv

__all__ = ["game_files", "game_version", "make_parallel_env", "make_team_env", "name_of", "pack_game"]


def make_team_env(
    name: str,
    arguments: Mapping[str, Any],
    games: int,
    wrappers: Sequence[Any] = (),
    folder: Path | None = None,
    with_state: bool = False,
) -> TeamEnv:
    """`games` copies of the named game. Relative files are sought in `folder`, by default the current one.

    An outside game's `state()` is called, and counts in its spec, only `with_state`.
    """
    origin = locate(name, folder)
    copy = working_folder(origin, folder)
    with naming_missing_packages(name), working_in(copy):
        factory = find_factory(origin)
        if is_batched(factory) and not wrappers:
            return _construct(origin, partial(factory, games), arguments)
        adapter = partial(CopiedTeamEnv, copy) if copy else ParallelTeamEnv
        return adapter(partial(_make, origin, factory, arguments, wrappers), games, with_state)


def make_parallel_env(
    name: str, arguments: Mapping[str, Any], wrappers: Sequence[Any] = (), folder: Path | None = None
) -> Any:
    """One copy of the named game as a PettingZoo `ParallelEnv`, wrapped as in training."""
    origin = locate(name, folder)
    with naming_missing_packages(name), working_in(working_folder(origin, folder)):
        return _make(origin, find_factory(origin), arguments, wrappers)


def working_folder(origin: Origin, folder: Path | None) -> Path | None:
    """Where the relative paths of the user's own code lead, if not to the current folder."""
    if not origin.file:
        return None
    if folder:
        return folder.resolve()
    in_a_run = origin.root.name == "game" and origin.root.with_name("config.yaml").is_file()
    return origin.root if in_a_run else None  # as when a run's config.yaml is trained again


def game_files(name: str, folder: Path | None = None, arguments: Mapping[str, Any] = {}) -> list[Path]:
    """The user's own files that this name needs, the game's first. None for an installed game."""
    return list(dict.fromkeys(pack_game(name, folder, arguments)[1].values()))


def pack_game(
    name: str, folder: Path | None = None, arguments: Mapping[str, Any] = {}
) -> tuple[str, dict[str, Path]]:
    """How to carry a game elsewhere: (its name there, relative path -> file to copy there).

    The new name loads with `folder` set to the copy. An installed game keeps its name and has no files.
    The user's own is made with `arguments` and reset, to see what data it reads.
    """
    origin = locate(name, folder)
    if not origin.file:
        return name, {}
    needed = needed_files(origin.file, origin.root)
    sources = [path for path in needed if path.suffix == ".py"]
    working = working_folder(origin, folder)
    # A fault is reported when the game is made for use, which may be on a cluster that has what it needs.
    with watching(sources) as seen, suppress(Exception), working_in(working):
        import_file(origin.file, origin.root, afresh=True)
        make_team_env(name, arguments, 1, folder=working).close()
    files = {path.relative_to(origin.root).as_posix(): path for path in needed}
    names = [path for source in sources for path in named_paths(source)]
    add_files(files, data_files(seen, names, dict(arguments), origin.root, working or Path.cwd()))
    check_size(origin.file, files.values())
    target = next(iter(files)) if origin.target.endswith(".py") else origin.target
    return f"{target}:{origin.attribute}", files


def add_files(files: dict[str, Path], more: Iterable[tuple[str, Path]]) -> None:
    """Add (place in the copy, file) pairs. One place cannot hold two contents."""
    for place, path in more:
        if files.setdefault(place, path) != path and files[place].read_bytes() != path.read_bytes():
            raise InputError(f"{path} and {files[place]} have the same name. Rename one of them.")


def game_version(name: str, folder: Path | None = None, files: Iterable[Path] | None = None) -> str:
    """What identifies the game: "mpe2 1.2.0", or "sha256 ..." of the user's own `files`, if known already."""
    if files := game_files(name, folder) if files is None else list(files):
        return f"sha256 {hashlib.sha256(b''.join(path.read_bytes() for path in files)).hexdigest()[:16]}"
    module = locate(name, folder).module
    with naming_missing_packages(name):
        if module is None:
            entry = registry_entry(name)
            point = entry.entry_point
            module = "mpe2" if entry.namespace == "mpe" else getattr(point, "__module__", point)
        package = re.split(r"[.:]", module)[0]
        if package == __name__.partition(".")[0]:
            return f"huddle {VERSION}"
        if _is_installed(package):
            return f"{package} {metadata.version(package)}"
        return f"{package} {getattr(import_module(package), '__version__', 'unknown')}"


def _is_installed(distribution: str) -> bool:
    return any(True for _ in metadata.distributions(name=distribution))


def _make(
    origin: Origin, factory: Callable[..., Any], arguments: Mapping[str, Any], wrappers: Sequence[Any]
) -> Any:
    from pettingzoo import AECEnv
    from pettingzoo.utils.conversions import aec_to_parallel, turn_based_aec_to_parallel_wrapper

    if is_batched(factory):
        if not hasattr(factory, "parallel_env"):
            raise InputError(f"The batched game {origin.target} has no PettingZoo form to wrap or hand over.")
        factory = factory.parallel_env  # pyright: ignore[reportFunctionMemberAccess]
    env = _construct(origin, factory, deepcopy(arguments))  # a game may change the lists that it is given
    if isinstance(env, AECEnv) and getattr(env, "metadata", {}).get("is_parallelizable"):
        env = aec_to_parallel(env)
    if isinstance(env, AECEnv | turn_based_aec_to_parallel_wrapper):
        raise InputError(f"The game {origin.target} {TURN_BASED}")
    methods = ("reset", "step", "observation_space", "action_space")
    if missing := [method for method in methods if not callable(getattr(env, method, None))]:
        raise InputError(
            f"{origin.target}:{origin.attribute} gave a {type(env).__name__}, which is not a PettingZoo "
            f"ParallelEnv: it has no method {missing[0]}()."
        )
    return wrap(env, wrappers)


def _construct(origin: Origin, factory: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    try:
        return _call(factory, arguments)
    except InputError:
        raise
    except (AssertionError, TypeError, ValueError) as error:
        unexpected = re.match(r"(\S+)\(\) got an unexpected keyword argument '(.*?)'", str(error))
        if unexpected and unexpected[2] in arguments:
            accepted = _parameters(unexpected[1], error)
            raise unknown_name("game argument", f"env.{unexpected[2]}", accepted) from None
        at_the_call = list(walk_tb(error.__traceback__))[-1][0].f_code is _call.__code__
        if at_the_call or (arguments and not origin.file):  # the user's own code keeps its traceback
            given = ", ".join(f"env.{key}={value!r}" for key, value in arguments.items()) or "no arguments"
            raise InputError(f"The game {origin.target} cannot be made with {given}: {error!r}") from None
        raise


def _call(factory: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """Call it with 2e3 as an integer where it wants one. Elsewhere a float stays a float."""
    whole = {key: int(value) for key, value in arguments.items() if type(value) is float and value % 1 == 0}
    if not whole:
        return factory(**arguments)
    parameters = parameters_of(factory)
    says = {key: f"{p.annotation} {type(p.default)}" for key, p in parameters.items()}
    whole = {key: value for key, value in whole.items() if "float" not in says.get(key, "")}
    declared = {key: value for key, value in whole.items() if re.search(r"\bint\b", says.get(key, ""))}
    try:
        return factory(**{**arguments, **declared})
    except (AssertionError, IndexError, TypeError):
        if whole == declared:
            raise
    return factory(**{**arguments, **whole})  # its signature does not tell, as with **kwargs


def _parameters(qualified_name: str, error: Exception) -> list[str]:
    """The keys that the function named in a TypeError takes. Factories often hide it behind **kwargs."""
    frame, _ = list(walk_tb(error.__traceback__))[-1]
    for value in [*frame.f_locals.values(), *frame.f_globals.values()]:
        value = value.func if isinstance(value, partial) else value
        for function in (value, *(vars(base).get("__init__") for base in getattr(value, "__mro__", ()))):
            if inspect.isfunction(function) and function.__qualname__ == qualified_name:
                parameters = parameters_of(function)
                return [f"env.{key}" for key in parameters if key not in {"self", "games"}]
    return []
