"""Team policies as RLlib modules, and the parts that they are made of. Knows no game and no file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .commnet import CommNet, Discrete, FullyConnected, IC3Net, Independent, TarMAC
    from .config import ModelConfig
    from .draws import Draws, Noise
    from .hierarchical import Hierarchical
    from .recursive import Recursive
    from .task_conditional import TaskConditional
    from .team import KindShape, TeamInput, TeamShape
    from .team_module import TeamModule
    from .thought import Thought
    from .variational import Cloned, Shared, Variational

__all__ = [
    "Cloned",
    "CommNet",
    "Discrete",
    "Draws",
    "FullyConnected",
    "Hierarchical",
    "IC3Net",
    "Independent",
    "KindShape",
    "ModelConfig",
    "Noise",
    "Recursive",
    "Shared",
    "TarMAC",
    "TaskConditional",
    "TeamInput",
    "TeamModule",
    "TeamShape",
    "Thought",
    "Variational",
]

# Loaded on first use, so that reading a config imports no torch.
_HOMES = {
    "CommNet": "commnet",
    "Independent": "commnet",
    "FullyConnected": "commnet",
    "Discrete": "commnet",
    "IC3Net": "commnet",
    "TarMAC": "commnet",
    "Variational": "variational",
    "Shared": "variational",
    "Cloned": "variational",
    "Hierarchical": "hierarchical",
    "Recursive": "recursive",
    "TaskConditional": "task_conditional",
    "ModelConfig": "config",
    "Draws": "draws",
    "Noise": "draws",
    "KindShape": "team",
    "TeamInput": "team",
    "TeamShape": "team",
    "TeamModule": "team_module",
    "Thought": "thought",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
