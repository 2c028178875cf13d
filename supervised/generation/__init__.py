"""The task `generate`, and `load_forecaster` for its runs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .forecaster import load_forecaster

__all__ = ["load_forecaster"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that reading a config imports no torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .forecaster import load_forecaster

    return load_forecaster
