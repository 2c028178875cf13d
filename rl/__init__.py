"""Reinforcement learning on RLlib: `train`, `resume`, `evaluate` and `load_policy`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..experiment.runs import Progress
    from .evaluation import evaluate
    from .export import export_policy
    from .policy import Policy, load_policy
    from .runs import Run, resume, train

__all__ = ["Policy", "Progress", "Run", "evaluate", "export_policy", "load_policy", "resume", "train"]

# Loaded on first use, so that reading a config imports neither torch nor Ray.
_HOMES = {"evaluate": "evaluation", "export_policy": "export", "Policy": "policy", "load_policy": "policy"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES.get(name, 'runs')}", __name__), name)
