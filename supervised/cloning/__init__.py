"""From imitation to reinforcement: `record` and `record_function` save episodes, and a task clones them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .recorder import record
    from .scripted import record_function

__all__ = ["record", "record_function"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that reading a config stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".recorder" if name == "record" else ".scripted", __name__), name)
