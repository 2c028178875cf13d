"""The two global states of combat, for a critic. Each has floats for every unit, and then a summary."""

import numpy as np

from .combat_units import (
    COLUMN,
    COOLDOWN,
    FULL_HEALTH,
    HEALTH,
    NOBODY,
    RANGE,
    ROW,
    STANDING,
    Arena,
    centre_and_spread,
    distance,
    is_seen_by_bots,
    nearest_enemy,
    total,
)
from .compiling import rule

PLACE_FLOATS, TACTICAL_FLOATS, SUMMARY_FLOATS = 7, 14, 6
NEAR, FAR = 5, 10  # distances are given in units of this many cells
# The last six tactical floats of a unit count those around it.
ALLIES_BESIDE, ALLIES_NEAR, READY_ENEMIES, RELOADING_ENEMIES, ENEMIES_A_STEP_AWAY, ENEMIES_NEAR = range(8, 14)
OUT_OF_PLAY = 1 << 30


def state_floats(n: int, *, tactical: bool) -> int:
    """A tactical summary ends with how many fighters are seen, and how many bots are closing in."""
    return 2 * n * TACTICAL_FLOATS + SUMMARY_FLOATS + 2 if tactical else 2 * n * PLACE_FLOATS + SUMMARY_FLOATS


@rule
def describe(units: np.ndarray, steps: int, arena: Arena, safety: np.ndarray, state: np.ndarray) -> None:
    """Write the state of one battle. `safety` is room to work in, int [2N]."""
    n = len(units) // 2
    for at in range(len(state)):
        state[at] = 0
    row, column, spread = centre_and_spread(units[:n], units[:n, STANDING])
    if arena.tactical_state:
        write_tactics(units, row, column, arena, safety, state)
    else:
        write_places(units, row, column, arena, state)
    at = 2 * n * (TACTICAL_FLOATS if arena.tactical_state else PLACE_FLOATS)
    state[at], state[at + 1] = steps / arena.limit, spread / NEAR
    state[at + 2] = total(units[:n], HEALTH) / (FULL_HEALTH * n)
    state[at + 3] = total(units[n:], HEALTH) / (FULL_HEALTH * n)
    state[at + 4], state[at + 5] = total(units[:n], STANDING) / n, total(units[n:], STANDING) / n


@rule
def write_places(units: np.ndarray, row: float, column: float, arena: Arena, state: np.ndarray) -> None:
    """The units by id. Each place is also given from the fighters' centre, at `row` and `column`."""
    scale = 2 / (arena.size - 1)
    for i in range(len(units)):
        if units[i, STANDING]:
            at = PLACE_FLOATS * i
            state[at], state[at + 1] = units[i, HEALTH] / FULL_HEALTH, units[i, COOLDOWN]
            state[at + 2], state[at + 3] = units[i, ROW] * scale - 1, units[i, COLUMN] * scale - 1
            state[at + 4], state[at + 5] = (units[i, ROW] - row) / NEAR, (units[i, COLUMN] - column) / NEAR
            enemy = nearest_enemy(units, i)
            state[at + 6] = 0 if enemy == NOBODY else 1 / max(distance(units, i, enemy), 1)


@rule
def write_tactics(
    units: np.ndarray, row: float, column: float, arena: Arena, safety: np.ndarray, state: np.ndarray
) -> None:
    """Each side's units, the most endangered first, with no direction in them.

    Battles that are mirror images of each other thus look alike, and a critic learns them as one.
    """
    n, middle = len(units) // 2, (arena.size - 1) / 2
    for i in range(2 * n):
        enemy = nearest_enemy(units, i)
        in_play = units[i, STANDING] and enemy != NOBODY
        safety[i] = (
            distance(units, i, enemy) * (FULL_HEALTH + 1) + units[i, HEALTH] if in_play else OUT_OF_PLAY
        )
    for i in range(2 * n):
        if safety[i] == OUT_OF_PLAY:
            continue
        side, enemy = i // n, nearest_enemy(units, i)
        rank = side * n
        for ally in range(side * n, side * n + n):
            rank += safety[ally] < safety[i] or (safety[ally] == safety[i] and ally < i)
        own = state[TACTICAL_FLOATS * rank :]
        own[0], own[1], own[2] = 1, units[i, HEALTH] / FULL_HEALTH, units[i, COOLDOWN]
        own[3] = is_seen_by_bots(units, enemy if side else i, arena.vision)
        own[4] = 1 / max(distance(units, i, enemy), 1)
        own[5] = walk(units, i, units[enemy, ROW], units[enemy, COLUMN]) / FAR
        own[6], own[7] = walk(units, i, row, column) / NEAR, walk(units, i, middle, middle) / FAR
        count_around(units, i, own)
        state[len(state) - 2 + side] += own[3]


@rule
def walk(units: np.ndarray, me: int, row: float, column: float) -> float:
    return abs(units[me, ROW] - row) + abs(units[me, COLUMN] - column)


@rule
def count_around(units: np.ndarray, me: int, own: np.ndarray) -> None:
    n = len(units) // 2
    for other in range(2 * n):
        if other == me or not units[other, STANDING]:
            continue
        gap = distance(units, me, other)
        if (other < n) == (me < n):
            own[ALLIES_BESIDE] += gap <= 1
            own[ALLIES_NEAR] += gap <= 3
        elif gap <= RANGE:
            own[RELOADING_ENEMIES if units[other, COOLDOWN] else READY_ENEMIES] += 1
        elif gap <= RANGE + 3:
            own[ENEMIES_A_STEP_AWAY if gap == RANGE + 1 else ENEMIES_NEAR] += 1
