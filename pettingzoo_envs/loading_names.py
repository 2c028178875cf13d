"""From a game's name to the callable that makes it."""

import importlib
import importlib.util
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ..experiment.errors import InputError, unknown_name
from .builtin import BUILT_IN, game_class
from .loading_files import import_file, import_root, module_file
from .team_env import TeamEnv

TURN_BASED = (
    "is turn-based, and Huddle needs all agents to act at once. "
    "Write it as a ParallelEnv in which the waiting agents have infos[agent]['active'] = False."
)
# Import name -> what to install, where they differ.
_DISTRIBUTIONS = {"Box2D": "box2d-py", "pygame": "pygame-ce", "cv2": "opencv-python", "PIL": "pillow"}
_MOVED = {"pettingzoo.mpe": "mpe2", "pettingzoo.magent": "magent2.environments"}


class Origin(NamedTuple):
    """Where a name points. With neither `file` nor `module`, `target` is a registry id."""

    target: str
    attribute: str = "parallel_env"
    module: str | None = None  # an installed module
    file: Path | None = None  # the user's own source
    root: Path = Path()  # where `file` imports from


def built_in_name(name: str) -> str | None:
    return next((game for game in BUILT_IN if name in {game, f"{game}_v0"}), None)


def locate(name: str, folder: Path | None = None) -> Origin:
    """Read a name, importing nothing. Relative files and the user's modules are sought in `folder`."""
    if game := built_in_name(name):
        return Origin(name, module=f"{__package__}.{game}_v0")
    folder = Path(folder or ".").resolve()
    target, colon, attribute = name.rpartition(":")
    if not colon or attribute.endswith(".py"):
        target, attribute = name, "parallel_env"
    if target.endswith(".py"):
        file = (folder / Path(target).expanduser()).resolve()
        if not file.is_file():
            beside = get_close_matches(file.name, [path.name for path in file.parent.glob("*.py")], n=1)
            hint = f" Did you mean {beside[0]!r}?" if beside else ""
            raise InputError(f"The game file {file} does not exist.{hint}")
        return Origin(target, attribute, file=file, root=import_root(file, folder))
    if not all(part.isidentifier() for part in target.split(".")):
        return Origin(name)
    if file := module_file(folder, target):
        return Origin(target, attribute, file=file, root=folder)
    return Origin(target, attribute, module=target) if colon or "." in target else Origin(name)


def find_factory(origin: Origin) -> Callable[..., Any]:
    """The callable that makes the game; its batched class, which is far faster, where it has one."""
    if origin.module and (game := built_in_name(origin.target)):
        return game_class(game)
    if origin.file:
        module = import_file(origin.file, origin.root)
    elif origin.module:
        module = _import_module(origin.module)
    else:
        return registry_entry(origin.target).make
    try:
        factory: Any = reduce(getattr, origin.attribute.split("."), module)
    except AttributeError:
        if origin.attribute == "parallel_env" and callable(vars(module).get("env")):
            return module.env  # an AEC game, which is converted if it allows that
        public = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        own = [key for key in public if getattr(vars(module)[key], "__module__", None) == module.__name__]
        games = [key for key in own if hasattr(vars(module)[key], "step")] or own
        if origin.attribute == "parallel_env" and games:
            names = " or ".join(f"{origin.target}:{key}" for key in games[:5])
            raise InputError(f"{origin.target} has no parallel_env. Name the game, as in {names}.") from None
        raise unknown_name(f"callable in {origin.target}:", origin.attribute, own or public) from None
    if not callable(factory):
        raise InputError(
            f"{origin.target}:{origin.attribute} must be a function or class that makes the game."
        )
    owner: Any = getattr(factory, "__self__", None)  # a batched game's `parallel_env` is a class method
    return owner if is_batched(owner) else factory


def is_batched(factory: Any) -> bool:
    return isinstance(factory, type) and issubclass(factory, TeamEnv)


def registry_entry(name: str) -> Any:
    """The PettingZoo registry's entry for this id."""
    import pettingzoo
    from pettingzoo.env_registry.exceptions import PettingZooRegistryError

    if name.startswith("mpe/") or ("/" not in name and importlib.util.find_spec("mpe2")):
        importlib.import_module("mpe2")  # registers its games
    for api in ("parallel", "aec"):
        try:
            entry = pettingzoo.spec(api, name)
        except PettingZooRegistryError:
            continue
        if api == "aec" and entry.namespace == "classic":
            raise InputError(f"The game {name} {TURN_BASED}")
        return entry
    choices = [*BUILT_IN, *pettingzoo.parallel_registry]
    short = {choice.rpartition("/")[2]: choice for choice in choices} | {choice: choice for choice in choices}
    nearest = get_close_matches(name, short, n=1)
    raise InputError(
        f"Unknown game {name!r}.{f' Did you mean {short[nearest[0]]!r}?' if nearest else ''} Give a built-in "
        f"game ({', '.join(BUILT_IN)}), a PettingZoo registry id, module:callable or file.py:callable."
    )


@contextmanager
def naming_missing_packages(name: str) -> Iterator[None]:
    """Turn a failed import into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not error.name or "." in error.name:
            raise
        package = _DISTRIBUTIONS.get(error.name, error.name)
        raise InputError(
            f"The game {name} needs the module {error.name!r}, which is not installed "
            f"(its package may be called {package!r})."
        ) from None


def _import_module(name: str) -> ModuleType:
    parent, _, child = name.rpartition(".")
    if parent in _MOVED:
        raise InputError(f"{parent} has moved to its own package. Use {_MOVED[parent]} in its place.")
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        parent, _, child = (error.name or "").rpartition(".")
        if not parent or not f"{name}.".startswith(f"{error.name}."):
            raise
    siblings = [
        info.name for info in pkgutil.iter_modules(getattr(importlib.import_module(parent), "__path__", []))
    ]
    stem = child.rpartition("_v")[0]
    if versions := [other for other in siblings if stem and other.rpartition("_v")[0] == stem]:
        raise InputError(
            f"The installed {parent} has no {child}. Use {parent}.{versions[-1]}; "
            "scores of different versions are not comparable."
        )
    raise unknown_name(
        f"module in {parent}:", child, [other for other in siblings if not other.startswith("_")]
    )
