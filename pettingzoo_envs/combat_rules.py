"""A step of combat: every unit takes its turn in a fresh random order, and then the battle may be over."""

from typing import NamedTuple

import numpy as np

from .batched_game import Batch
from .combat_sight import see
from .combat_state import describe
from .combat_units import (
    COLUMN,
    HEALTH,
    HIT,
    ROW,
    STANDING,
    Arena,
    centre_and_spread,
    deploy,
    take_turn,
    total,
)
from .compiling import kernel, rule
from .random_stream import below

METRICS = ("success_rate", "draw_rate", "loss_rate", "fighters_left", "bots_left")
NO_WIN_COST, BOT_HEALTH_COST = 1.0, 0.1


class Battles(NamedTuple):
    units: np.ndarray  # int32 [B, 2N, FIELDS]
    masks: np.ndarray  # bool [B, N, 5 + 2N]
    state: np.ndarray  # float32 [B, S]
    shaping: np.ndarray  # float32 [B, N]


@rule
def observe(batch: Batch, battles: Battles, b: int, arena: Arena, scratch: np.ndarray) -> None:
    units = battles.units[b]
    for i in range(len(units) // 2):
        batch.positions[b, i, 0], batch.positions[b, i, 1] = units[i, ROW], units[i, COLUMN]
        batch.acts[b, i] = units[i, STANDING]
        see(units, i, arena, batch.observations[b, i], battles.masks[b, i])
    describe(units, batch.steps[b], arena, scratch, battles.state[b])


@rule
def shuffle(order: np.ndarray, stream: np.ndarray) -> None:
    """Fill `order` with a random permutation (Fisher and Yates, inside out)."""
    for i in range(len(order)):
        place = below(stream, i + 1)
        order[i] = order[place]
        order[place] = i


@kernel
def start_games(batch: Batch, battles: Battles, arena: Arena, order: np.ndarray, which: np.ndarray) -> None:
    n = batch.acts.shape[1]
    for b in range(len(which)):
        if which[b]:
            deploy(battles.units[b, :n], arena, batch.streams[b])
            deploy(battles.units[b, n:], arena, batch.streams[b])
            for i in range(n):
                batch.first[b, i] = True
            observe(batch, battles, b, arena, order)


@kernel
def advance_games(
    batch: Batch, battles: Battles, arena: Arena, order: np.ndarray, actions: np.ndarray
) -> None:
    n = batch.acts.shape[1]
    for b in range(len(actions)):
        units, stream = battles.units[b], batch.streams[b]
        fighters, bots = units[:n], units[n:]
        # Both spreads count those who began the step, so that losing a straggler earns nothing.
        closer = centre_and_spread(fighters, batch.acts[b])[2]
        shuffle(order, stream)
        for turn in range(2 * n):
            take_turn(units, order[turn], actions[b], arena, stream)
        for i in range(2 * n):
            units[i, STANDING] = units[i, HEALTH] > 0
        closer -= centre_and_spread(fighters, batch.acts[b])[2]
        observe(batch, battles, b, arena, order)

        fighters_left, bots_left = total(fighters, STANDING), total(bots, STANDING)
        won, lost = bots_left == 0, fighters_left == 0  # never both: the last to fire has health
        batch.done[b] = done = won or lost or batch.steps[b] >= arena.limit
        reward = -NO_WIN_COST - BOT_HEALTH_COST * total(bots, HEALTH) if done and not won else 0.0
        shaping = arena.win_bonus * won + arena.together_bonus * closer
        shaping += arena.hit_bonus * total(fighters, HIT) - arena.wound_cost * total(bots, HIT)
        for i in range(n):
            batch.first[b, i], batch.terminated[b, i] = False, done
            batch.rewards[b, i], battles.shaping[b, i] = reward, shaping
        if done:
            batch.metrics[b, 0], batch.metrics[b, 1], batch.metrics[b, 2] = won, not (won or lost), lost
            batch.metrics[b, 3], batch.metrics[b, 4] = fighters_left, bots_left
