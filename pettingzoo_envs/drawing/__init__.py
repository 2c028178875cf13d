"""Pictures of the built-in games. Pillow is imported only once a picture is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...experiment.extras import require

if TYPE_CHECKING:
    from ..batched_game import BatchedGame
    from .painter import Painter

FPS = 4  # steps a second, in a clip
SMALLEST, LARGEST = 240, 2_048  # a picture's width in pixels
# A game's class -> the module and the class of its painter.
PAINTERS = {
    "TrafficJunction": ("junction", "JunctionPainter"),
    "Combat": ("combat", "CombatPainter"),
    "PredatorPrey": ("hunts", "ChasePainter"),
    "HareHunters": ("hunts", "HuntPainter"),
    "SimpleSpread": ("spread", "SpreadPainter"),
    "Levers": ("choices", "LeverPainter"),
    "Blocker": ("choices", "BlockerPainter"),
    "Crafting": ("task_grids", "CraftingPainter"),
    "TwoGoals": ("task_grids", "GoalsPainter"),
}


class Overlay(NamedTuple):
    """What a picture shows of the policy. The same fields are set in every frame of a clip."""

    teams: dict[str, list[int]] | None = None  # name -> slots, where there are several
    loudness: np.ndarray | None = None  # float [N]: from 0, silent, to 1
    tags: list[str] | None = None  # a few characters beside each agent, or ""
    tag_meaning: str = ""
    stack: list[str] | None = None  # the first agent's task, and the calls under way
    latent: np.ndarray | None = None  # float [Z]: the noise that the team shares


def has_painter(game: "BatchedGame") -> bool:
    return _painter_name(game) is not None


def make_painter(game: "BatchedGame", width: int | None = None) -> "Painter":
    """A painter of the first game in the batch. By default it chooses a `width` that suits the game."""
    found = _painter_name(game)
    assert found, f"{type(game).__name__} has no painter."
    require("analysis", "pillow")
    return getattr(import_module(f"{__name__}.{found[0]}"), found[1])(game, width)


def _painter_name(game: "BatchedGame") -> tuple[str, str] | None:
    """A subclass of a built-in game is drawn like it, but a user's game that merely has its name is not."""
    home = __name__.rpartition(".")[0]
    names = [base.__name__ for base in type(game).__mro__ if base.__module__.startswith(home)]
    return next((PAINTERS[name] for name in names if name in PAINTERS), None)
