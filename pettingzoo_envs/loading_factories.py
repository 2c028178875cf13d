"""Names for game factories that are passed in Python, so that workers and later processes can find them."""

import atexit
import base64
import hashlib
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import cloudpickle

from ..experiment.errors import InputError
from .builtin import BUILT_IN
from .loading_names import is_batched

_PACKAGE = __name__.partition(".")[0]
_FROZEN = '''"""A game factory that was passed to Huddle in Python, frozen with cloudpickle."""

import base64
import pickle

parallel_env = pickle.loads(base64.b64decode({data!r}))
'''


def name_of(factory: Callable[..., Any]) -> str:
    """A value for `env.name` that stands for this function or class in any process.

    What cannot be imported by name (a lambda, a partial, a class in a script or notebook) is frozen into a
    game file. Importing the script instead would run its training again.
    """
    if not callable(factory):
        raise InputError(
            f"env.name got a game that is made already, but training makes many. Pass its class, or a "
            f"function that makes one, as in lambda: {type(factory).__name__}(...)."
        )
    if is_batched(owner := getattr(factory, "__self__", None)):
        factory = cast(type, owner)
    home, attribute = sys.modules.get(factory.__module__ if hasattr(factory, "__qualname__") else ""), ""
    if home is not None and getattr(home, factory.__qualname__, None) is factory:
        attribute = factory.__qualname__
    else:  # PettingZoo's own `parallel_env` functions are closures, made in another module
        holders = [name for name, module in _modules().items() if vars(module).get("parallel_env") is factory]
        home, attribute = sys.modules.get(min(holders, key=len, default="")), "parallel_env"

    if home is None or home.__name__ in {"__main__", "__mp_main__"} or not getattr(home, "__file__", None):
        return _freeze(factory)
    if _is_users(home):
        return f"{Path(str(home.__file__)).resolve()}:{attribute}"
    game = home.__name__.removeprefix(f"{__package__}.").removesuffix("_v0")
    return game if game in BUILT_IN else f"{home.__name__}:{attribute}"


def _modules() -> dict[str, ModuleType]:
    return {name: module for name, module in list(sys.modules.items()) if type(module) is ModuleType}


def _is_users(module: ModuleType) -> bool:
    """Whether the module is Python source that no installed package provides."""
    file = Path(vars(module).get("__file__") or "")
    top = module.__name__.partition(".")[0]
    is_installed = {"site-packages", "dist-packages"} & set(file.parts) or top in sys.stdlib_module_names
    return file.suffix == ".py" and not is_installed and top not in {_PACKAGE, "__main__", "__mp_main__"}


def _freeze(factory: Callable[..., Any]) -> str:
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [
        m for name, m in _modules().items() if name == m.__name__ and name not in registered and _is_users(m)
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        data = cloudpickle.dumps(factory)
    except Exception as error:
        raise InputError(
            f"The factory {factory!r} cannot be sent to workers ({error}). "
            "Put it in a file and set env.name=file.py:callable."
        ) from None
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    file = _frozen_folder() / f"factory_{hashlib.sha256(data).hexdigest()[:12]}.py"
    file.write_text(_FROZEN.format(data=base64.b64encode(data).decode()))
    return f"{file}:parallel_env"


@cache
def _frozen_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="huddle-factories-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
