"""Looks at finished runs: clips, analyses and reports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .clip import render
    from .comparison.compare import report
    from .inspection.document import analyze

__all__ = ["analyze", "render", "report"]

# Loaded on first use, so that a report imports neither torch nor Ray.
_HOMES = {"analyze": "inspection.document", "render": "clip", "report": "comparison.compare"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
