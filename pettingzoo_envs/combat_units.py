"""The units of combat and what each can do on its turn.

One game's `units` is int32 [2N, FIELDS]: the N fighters, then the N bots. A unit's index is its id.
"""

from typing import NamedTuple

import numpy as np

from .compiling import rule
from .random_stream import below, uniform

ROW, COLUMN, HEALTH, COOLDOWN = 0, 1, 2, 3
STANDING = 4  # a unit that has lost its health still blocks, until its turn or the end of the step
TARGET, HIT = 5, 6  # whom it fired at in the last step, and whether the shot did damage
FIELDS = 7
NOBODY = -1

UP, DOWN, LEFT, RIGHT, STAY, ATTACK = 0, 1, 2, 3, 4, 5  # ATTACK + id attacks that unit
ROW_STEPS, COLUMN_STEPS = (-1, 1, 0, 0), (0, 0, -1, 1)
FULL_HEALTH, RANGE = 3, 1
RELOAD = 2  # counts down at the end of each own turn, so it voids one attack


class Arena(NamedTuple):
    size: int
    vision: int
    scatter: int  # the most that a unit starts from its team's centre, along each axis
    limit: int  # of an episode's steps
    mask_unseen: bool
    tactical_state: bool
    win_bonus: float  # this and the next three weigh `Outcome.shaping`
    hit_bonus: float
    wound_cost: float
    together_bonus: float


@rule
def distance(units: np.ndarray, one: int, other: int) -> int:
    return max(abs(units[one, ROW] - units[other, ROW]), abs(units[one, COLUMN] - units[other, COLUMN]))


@rule
def deploy(team: np.ndarray, arena: Arena, stream: np.ndarray) -> None:
    """Scatter a team round a random centre. Units may share a cell."""
    for axis in (ROW, COLUMN):
        centre = below(stream, arena.size)
        for i in range(len(team)):
            place = centre + below(stream, 2 * arena.scatter + 1) - arena.scatter
            team[i, axis] = min(max(place, 0), arena.size - 1)
    for i in range(len(team)):
        team[i, HEALTH], team[i, COOLDOWN], team[i, STANDING] = FULL_HEALTH, 0, 1
        team[i, TARGET], team[i, HIT] = NOBODY, 0


@rule
def nearest_enemy(units: np.ndarray, me: int) -> int:
    """Of those with health left, seen or not; the lowest id on a tie."""
    n, nearest, shortest = len(units) // 2, NOBODY, 1 << 30
    first = n if me < n else 0
    for other in range(first, first + n):
        gap = distance(units, me, other)
        if units[other, HEALTH] and gap < shortest:
            nearest, shortest = other, gap
    return nearest


@rule
def is_seen_by_bots(units: np.ndarray, fighter: int, vision: int) -> bool:
    """Fallen bots go on seeing."""
    seen = False
    for bot in range(len(units) // 2, len(units)):
        seen |= distance(units, bot, fighter) <= vision
    return seen


@rule
def bot_action(units: np.ndarray, me: int, vision: int, stream: np.ndarray) -> int:
    """Fire at the nearest fighter, or close in if any bot sees it."""
    target = nearest_enemy(units, me)
    if target == NOBODY:
        return STAY
    gap = distance(units, me, target)
    if gap <= RANGE and not units[me, COOLDOWN]:
        return ATTACK + target
    if not is_seen_by_bots(units, target, vision):
        return STAY
    across = units[target, COLUMN] - units[me, COLUMN]
    if uniform(stream) * gap <= abs(across):
        return RIGHT if across > 0 else LEFT
    return DOWN if units[target, ROW] > units[me, ROW] else UP


@rule
def move(units: np.ndarray, me: int, action: int, size: int) -> None:
    row, column = units[me, ROW] + ROW_STEPS[action], units[me, COLUMN] + COLUMN_STEPS[action]
    free = 0 <= row < size and 0 <= column < size
    for other in range(len(units)):
        free &= (units[other, ROW] != row) | (units[other, COLUMN] != column) | (units[other, STANDING] == 0)
    if free:
        units[me, ROW], units[me, COLUMN] = row, column


@rule
def attack(units: np.ndarray, me: int, target: int) -> None:
    """A shot at an enemy always needs a reload, even if the enemy is out of range or has fallen."""
    n = len(units) // 2
    if units[me, COOLDOWN] or (me < n) == (target < n):
        return
    units[me, COOLDOWN], units[me, TARGET] = RELOAD, target
    if units[target, HEALTH] and distance(units, me, target) <= RANGE:
        units[target, HEALTH] -= 1
        units[me, HIT] = 1


@rule
def take_turn(units: np.ndarray, me: int, actions: np.ndarray, arena: Arena, stream: np.ndarray) -> None:
    """Fighters chose their `actions` ([N, 1]) before the step; a bot chooses now."""
    units[me, TARGET], units[me, HIT] = NOBODY, 0
    if not units[me, HEALTH]:
        units[me, STANDING] = 0
        return
    action = actions[me, 0] if me < len(actions) else bot_action(units, me, arena.vision, stream)
    if 0 <= action < STAY:
        move(units, me, action, arena.size)
    elif ATTACK <= action < ATTACK + len(units):
        attack(units, me, action - ATTACK)
    units[me, COOLDOWN] = max(units[me, COOLDOWN] - 1, 0)


@rule
def total(team: np.ndarray, field: int) -> int:
    amount = 0
    for i in range(len(team)):
        amount += team[i, field]
    return amount


@rule
def centre_and_spread(team: np.ndarray, counted: np.ndarray) -> tuple[float, float, float]:
    """The mean row and column of the `counted` units, and their mean walk to that point."""
    count, row, column, walk = 0, 0.0, 0.0, 0.0
    for i in range(len(team)):
        if counted[i]:
            count, row, column = count + 1, row + team[i, ROW], column + team[i, COLUMN]
    share = 1 / max(count, 1)
    row, column = row * share, column * share
    for i in range(len(team)):
        if counted[i]:
            walk += abs(team[i, ROW] - row) + abs(team[i, COLUMN] - column)
    return row, column, walk * share
