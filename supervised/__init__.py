"""Supervised tasks on one training loop: `train`, `resume`, `evaluate` and `load_run`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .runs import Run, resume, train
    from .saved import evaluate, load_run

__all__ = ["Run", "evaluate", "load_run", "resume", "train"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that reading a config stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".saved" if name in ("evaluate", "load_run") else ".runs", __name__), name)
