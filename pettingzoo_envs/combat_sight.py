"""What a fighter observes, and which actions it is offered.

A count is written in unary: a health of 2 is 1, 1, 0.
"""

import numpy as np

from .combat_units import ATTACK, COLUMN, COOLDOWN, FULL_HEALTH, HEALTH, RANGE, ROW, STANDING, Arena, distance
from .compiling import rule

# The bits of one cell of the window: then the highest health there. READY follows ALLY and ENEMY.
WALL, ALLY, ENEMY, READY, CELL_HEALTH = 0, 1, 3, 1, 5
CELL_BITS = CELL_HEALTH + FULL_HEALTH
# The bits of one bot, all 0 unless it is in the window.
IN_RANGE, BOT_READY, BOT_HEALTH = 0, 1, 2
BOT_BITS = BOT_HEALTH + FULL_HEALTH


def observation_bits(n: int, size: int, vision: int) -> int:
    """Own row, column, id, health and readiness; the window; the bots by id."""
    return 2 * (size - 1) + n + FULL_HEALTH + 1 + CELL_BITS * (2 * vision + 1) ** 2 + BOT_BITS * n


@rule
def write_count(seen: np.ndarray, at: int, count: int) -> None:
    for bit in range(count):
        seen[at + bit] = 1


@rule
def see(units: np.ndarray, me: int, arena: Arena, seen: np.ndarray, mask: np.ndarray) -> None:
    """Write one fighter's observation and the mask of its attacks on bots. The fallen see zeros."""
    n, vision, side = len(units) // 2, arena.vision, 2 * arena.vision + 1
    row, column, ready = units[me, ROW], units[me, COLUMN], units[me, STANDING] and not units[me, COOLDOWN]
    for at in range(len(seen)):
        seen[at] = 0
    for bot in range(n, 2 * n):
        mask[ATTACK + bot] = ready and not arena.mask_unseen
    if not units[me, STANDING]:
        return

    own = 2 * (arena.size - 1)
    window = own + n + FULL_HEALTH + 1
    bots = window + CELL_BITS * side * side
    write_count(seen, 0, row)
    write_count(seen, arena.size - 1, column)
    seen[own + me], seen[window - 1] = 1, ready
    write_count(seen, own + n, units[me, HEALTH])
    if min(row, column) < vision or max(row, column) + vision >= arena.size:
        for down in range(side):
            for across in range(side):
                inside = 0 <= row + down - vision < arena.size and 0 <= column + across - vision < arena.size
                seen[window + CELL_BITS * (down * side + across) + WALL] = not inside

    for other in range(2 * n):
        gap = distance(units, me, other)
        if gap > vision or other == me or not units[other, STANDING]:
            continue
        down, across = units[other, ROW] - row + vision, units[other, COLUMN] - column + vision
        cell, team = window + CELL_BITS * (down * side + across), ALLY if other < n else ENEMY
        seen[cell + team] = 1
        if not units[other, COOLDOWN]:
            seen[cell + team + READY] = 1
        write_count(seen, cell + CELL_HEALTH, units[other, HEALTH])
        if other >= n:
            at = bots + BOT_BITS * (other - n)
            seen[at + IN_RANGE], seen[at + BOT_READY] = gap <= RANGE, not units[other, COOLDOWN]
            write_count(seen, at + BOT_HEALTH, units[other, HEALTH])
            mask[ATTACK + other] = ready
