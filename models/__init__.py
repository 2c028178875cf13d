"""Team policies as RLlib modules, and the parts that they are made of. Knows no game and no file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .commnet import CommNet, Independent
    from .config import ModelConfig
    from .draws import Draws, Noise
    from .team import KindShape, TeamInput, TeamShape
    from .team_module import TeamModule, Thought

__all__ = [
    "CommNet",
    "Draws",
    "Independent",
    "KindShape",
    "ModelConfig",
    "Noise",
    "TeamInput",
    "TeamModule",
    "TeamShape",
    "Thought",
]

# Loaded on first use, so that reading a config imports no torch.
_HOMES = {
    "CommNet": "commnet",
    "Independent": "commnet",
    "ModelConfig": "config",
    "Draws": "draws",
    "Noise": "draws",
    "KindShape": "team",
    "TeamInput": "team",
    "TeamShape": "team",
    "TeamModule": "team_module",
    "Thought": "team_module",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
