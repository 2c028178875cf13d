"""The built-in games by name. A game's module is imported only when the game is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..experiment.errors import unknown_name

if TYPE_CHECKING:
    from .batched_game import BatchedGame

# The game `some_name` is the class `SomeName` in the module `some_name_v0`.
BUILT_IN = {
    "traffic_junction": "Short-sighted cars cross a junction, or a whole city, without colliding",
    "levers": "Agents drawn from a large pool must each pull a different lever",
    "combat": "A team of fighters against as many bots, which share their vision",
    "predator_prey": "Short-sighted predators must all reach one prey that never moves",
    "simple_spread": "Agents cover as many landmarks without bumping; matches mpe2's simple_spread_v4",
    "hare_hunters": "Each hunter catches one prey, and the team is paid only if all are caught in time",
    "blocker": "All must pick the same action, yet unpredictably: only shared randomness wins",
    "crafting": "One agent is told to grab a resource or to make a tool of several",
    "two_goals": "One agent is told to visit a goal, or two in a given order",
}


def game_class(name: str) -> "type[BatchedGame]":
    if name not in BUILT_IN:
        raise unknown_name("built-in game", name, BUILT_IN)
    return getattr(import_module(f"{__package__}.{name}_v0"), name.title().replace("_", ""))
