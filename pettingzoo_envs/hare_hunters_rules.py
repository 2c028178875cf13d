"""The rules of hare-hunters, on a grid that wraps round.

One game's `hunters` is int32 [N, 3] and its `prey` is int32 [M, 3]. The first `Hunt.stags` prey are stags.
"""

import math
from typing import NamedTuple

import numpy as np

from .batched_game import Batch
from .compiling import kernel, rule
from .random_stream import below

ROW, COLUMN = 0, 1
POINTS = 2  # of a prey: the hits that it can still take
CAUGHT, NOTHING = 2, -1  # of a hunter: the prey that it hit, after which it is frozen
ROW_STEPS, COLUMN_STEPS = (0, -1, 1, 0, 0), (0, 0, 0, 1, -1)  # stay, north, south, east, west
HARE_PAY = 0.1  # where there are stags

SEEN = 3  # the nearest prey, and the nearest hunters, that a hunter observes
PREY_FLOATS, HUNTER_FLOATS, BODY_FLOATS = 4, 3, 5
NEAREST_FLOATS = 2 + SEEN * (PREY_FLOATS + HUNTER_FLOATS)
METRICS = ("success_rate", "prey_caught")


class Hunt(NamedTuple):
    size: int  # of the grid in episodes that begin now
    limit: int  # of an episode's steps
    stags: int
    stag_points: int
    moving: bool
    sees_all: bool


@rule
def offset(start: int, end: int, size: int) -> int:
    """The shorter way along one axis."""
    way = end - start
    return way - size if 2 * way > size else way + size if 2 * way <= -size else way


@rule
def distance(one: np.ndarray, other: np.ndarray, size: int) -> int:
    return abs(offset(one[ROW], other[ROW], size)) + abs(offset(one[COLUMN], other[COLUMN], size))


@rule
def walk(body: np.ndarray, action: int, size: int) -> None:
    if 0 < action < len(ROW_STEPS):
        body[ROW] = (body[ROW] + ROW_STEPS[action]) % size
        body[COLUMN] = (body[COLUMN] + COLUMN_STEPS[action]) % size


@rule
def scatter(bodies: np.ndarray, taken: np.ndarray, size: int, stream: np.ndarray) -> None:
    """Put each body on a random cell that is not yet `taken`."""
    for body in bodies:
        cell = below(stream, size * size)
        while taken[cell]:
            cell = below(stream, size * size)
        taken[cell], body[ROW], body[COLUMN] = True, cell // size, cell % size


@rule
def hit(hunter: np.ndarray, prey: np.ndarray, size: int) -> None:
    """The hunter spends itself on the nearest living prey within one cell, the lowest index on a tie."""
    nearest = 2
    for m in range(len(prey)):
        gap = distance(hunter, prey[m], size)
        if prey[m, POINTS] and gap < nearest:
            nearest, hunter[CAUGHT] = gap, m
    if hunter[CAUGHT] != NOTHING:
        prey[hunter[CAUGHT], POINTS] -= 1


@rule
def rank(nearest: np.ndarray, key: int) -> None:
    """Keep the smallest keys in `nearest`, in order."""
    for place in range(SEEN):
        nearest[place], key = min(nearest[place], key), max(nearest[place], key)


@rule
def see_nearest(
    me: int, hunters: np.ndarray, prey: np.ndarray, size: int, stags: int, keys: np.ndarray, seen: np.ndarray
) -> None:
    """The way to the nearest living prey and free hunters. A key is distance x `bodies` + index."""
    hunter, bodies = hunters[me], max(len(hunters), len(prey))
    unseen = (size + 1) * bodies
    for place in range(SEEN):
        keys[0, place] = keys[1, place] = unseen
    for m in range(len(prey)):
        if prey[m, POINTS]:
            rank(keys[0], distance(hunter, prey[m], size) * bodies + m)
    for i in range(len(hunters)):
        if i != me and hunters[i, CAUGHT] == NOTHING:
            rank(keys[1], distance(hunter, hunters[i], size) * bodies + i)
    for place in range(SEEN):
        if keys[0, place] < unseen:
            m, at = keys[0, place] % bodies, place * PREY_FLOATS
            for axis in (ROW, COLUMN):
                seen[at + axis] = offset(hunter[axis], prey[m, axis], size)
            seen[at + 2], seen[at + 3] = prey[m, POINTS], m < stags
        if keys[1, place] < unseen:
            i, at = keys[1, place] % bodies, SEEN * PREY_FLOATS + place * HUNTER_FLOATS
            for axis in (ROW, COLUMN):
                seen[at + axis] = offset(hunter[axis], hunters[i, axis], size)
            seen[at + 2] = 1


@rule
def see_all(hunters: np.ndarray, prey: np.ndarray, size: int, seen: np.ndarray) -> None:
    """Every hunter and then every prey: its place as angles, and whether it is free, or its points."""
    for index in range(len(hunters) + len(prey)):
        is_hunter = index < len(hunters)
        body, at = hunters[index] if is_hunter else prey[index - len(hunters)], index * BODY_FLOATS
        seen[at + 4] = int(body[CAUGHT] == NOTHING) if is_hunter else body[POINTS]
        if seen[at + 4]:
            for axis in (ROW, COLUMN):
                angle = 2 * math.pi * body[axis] / size
                seen[at + 2 * axis], seen[at + 2 * axis + 1] = math.sin(angle), math.cos(angle)


@rule
def count_living(prey: np.ndarray) -> int:
    living = 0
    for m in range(len(prey)):
        living += prey[m, POINTS] > 0
    return living


@rule
def observe(
    batch: Batch,
    b: int,
    hunters: np.ndarray,
    prey: np.ndarray,
    size: int,
    keys: np.ndarray,
    hunt: Hunt,
) -> None:
    """A frozen hunter observes zeros. The last two floats are the shares of prey left and of time used."""
    living, shown = count_living(prey), -1
    for i in range(len(hunters)):
        seen = batch.observations[b, i]
        batch.positions[b, i, 0], batch.positions[b, i, 1] = hunters[i, ROW], hunters[i, COLUMN]
        batch.acts[b, i] = hunters[i, CAUGHT] == NOTHING
        for at in range(len(seen)):
            seen[at] = 0
        if not batch.acts[b, i]:
            continue
        if not hunt.sees_all:
            see_nearest(i, hunters, prey, size, hunt.stags, keys, seen)
        elif shown < 0:
            see_all(hunters, prey, size, seen)
            shown = i
        else:
            for at in range(len(seen)):
                seen[at] = batch.observations[b, shown, at]
        seen[-2], seen[-1] = living / len(prey), batch.steps[b] / hunt.limit


@kernel
def start_games(
    batch: Batch,
    hunters: np.ndarray,
    prey: np.ndarray,
    sizes: np.ndarray,
    keys: np.ndarray,
    hunt: Hunt,
    taken: np.ndarray,
    which: np.ndarray,
) -> None:
    for b in range(len(which)):
        if not which[b]:
            continue
        sizes[b] = hunt.size
        for cell in range(hunt.size * hunt.size):
            taken[cell] = False
        scatter(hunters[b], taken, hunt.size, batch.streams[b])
        scatter(prey[b], taken, hunt.size, batch.streams[b])
        for i in range(hunters.shape[1]):
            hunters[b, i, CAUGHT], batch.first[b, i] = NOTHING, True
        for m in range(prey.shape[1]):
            prey[b, m, POINTS] = hunt.stag_points if m < hunt.stags else 1
        observe(batch, b, hunters[b], prey[b], sizes[b], keys, hunt)


@rule
def pay_for(m: int, hunters: np.ndarray, stags: int, rewards: np.ndarray) -> None:
    """In a hunt with stags, prey `m` has just died and pays those who hit it."""
    for i in range(len(hunters)):
        if hunters[i, CAUGHT] == m:
            rewards[i] = 1.0 if m < stags else HARE_PAY


@kernel
def advance_games(
    batch: Batch,
    all_hunters: np.ndarray,
    all_prey: np.ndarray,
    sizes: np.ndarray,
    keys: np.ndarray,
    hunt: Hunt,
    actions: np.ndarray,
) -> None:
    for b in range(len(actions)):
        hunters, prey, size, free = all_hunters[b], all_prey[b], sizes[b], 0
        for i in range(len(hunters)):
            batch.rewards[b, i] = 0  # before any hit, as a stag's death also pays hunters later in the order
        for i in range(len(hunters)):
            if hunters[i, CAUGHT] == NOTHING:
                walk(hunters[i], actions[b, i, 0], size)
                hit(hunters[i], prey, size)
                m = hunters[i, CAUGHT]
                free += m == NOTHING
                if hunt.stags and m != NOTHING and not prey[m, POINTS]:
                    pay_for(m, hunters, hunt.stags, batch.rewards[b])
        for m in range(len(prey)):
            if hunt.moving and prey[m, POINTS]:
                walk(prey[m], below(batch.streams[b], len(ROW_STEPS)), size)
        observe(batch, b, hunters, prey, sizes[b], keys, hunt)

        living = count_living(prey)
        batch.done[b] = done = not living or not free or batch.steps[b] >= hunt.limit
        for i in range(len(hunters)):
            batch.first[b, i], batch.terminated[b, i] = False, done
            if not hunt.stags and not living:
                batch.rewards[b, i] = 1
        if done:
            killed = hunt.stags - count_living(prey[: hunt.stags])
            most = min(hunt.stags, len(hunters) // hunt.stag_points)
            batch.metrics[b, 0] = killed == most if hunt.stags else not living
            batch.metrics[b, 1] = 1 - living / len(prey)
