"""The rules of predator-prey, on a square grid with walls.

One game's `bodies` is int32 [predators + 1, 2]: the row and column of each predator, and then of the prey.
A talking prey is the last agent slot, so slots and bodies have the same indices.
"""

from typing import NamedTuple

import numpy as np

from .batched_game import Batch
from .compiling import kernel, rule
from .hare_hunters_rules import scatter

ROW, COLUMN = 0, 1
ROW_STEPS, COLUMN_STEPS = (-1, 0, 1, 0, 0), (0, 1, 0, -1, 0)  # up, right, down, left, stay
STEP_PAY = 0.05  # the unit of every reward
MIXED, COOPERATIVE, COMPETITIVE = 0, 1, 2
OUTSIDE, PREY, PREDATORS, CELL_FLOATS = 0, 1, 2, 3  # what a cell of the window shows
FOUND_AT, CELLS_SEEN, NEVER = 0, 1, -1  # a game's `search`: the step at which a predator first saw the prey
STATE_FLOATS = 5  # after the prey's row and column
METRICS = ("success_rate", "predators_arrived", "steps_to_find")


class Chase(NamedTuple):
    size: int
    vision: int
    limit: int  # of an episode's steps
    mode: int
    explore_bonus: float
    approach_bonus: float
    clock_cost: float


class World(NamedTuple):
    bodies: np.ndarray  # int32 [B, predators + 1, 2]
    seen: np.ndarray  # bool [B, size, size]: the cells that some predator has seen, until the prey is found
    search: np.ndarray  # int64 [B, 2]
    state: np.ndarray  # float32 [B, 2 x size + STATE_FLOATS]
    shaping: np.ndarray  # float32 [B, N]


@rule
def steps_to_prey(bodies: np.ndarray, i: int) -> int:
    return abs(bodies[i, ROW] - bodies[-1, ROW]) + abs(bodies[i, COLUMN] - bodies[-1, COLUMN])


@rule
def walk(body: np.ndarray, action: int, size: int) -> None:
    if 0 <= action < len(ROW_STEPS):
        body[ROW] = min(max(body[ROW] + ROW_STEPS[action], 0), size - 1)
        body[COLUMN] = min(max(body[COLUMN] + COLUMN_STEPS[action], 0), size - 1)


@rule
def uncover(body: np.ndarray, seen: np.ndarray, vision: int) -> int:
    """Mark the cells in a predator's window as seen, and count those that were not."""
    new, size = 0, len(seen)
    for row in range(max(body[ROW] - vision, 0), min(body[ROW] + vision + 1, size)):
        for column in range(max(body[COLUMN] - vision, 0), min(body[COLUMN] + vision + 1, size)):
            new += not seen[row, column]
            seen[row, column] = True
    return new


@rule
def explore(world: World, b: int, step: int, chase: Chase) -> None:
    """Look for the prey. From the first move on, a new cell pays the first predator in order that sees it."""
    bodies = world.bodies[b]
    for i in range(len(bodies) - 1):
        new = uncover(bodies[i], world.seen[b], chase.vision)
        world.search[b, CELLS_SEEN] += new
        if step:
            world.shaping[b, i] = chase.explore_bonus * new / (2 * chase.vision + 1)
    if world.seen[b, bodies[-1, ROW], bodies[-1, COLUMN]]:
        world.search[b, FOUND_AT] = step


@rule
def see(body: np.ndarray, prey: np.ndarray, crowd: np.ndarray, chase: Chase, floats: np.ndarray) -> None:
    """One-hot row, one-hot column, and the window's cells row by row."""
    size, vision = chase.size, chase.vision
    for at in range(2 * size):
        floats[at] = 0
    floats[body[ROW]] = floats[size + body[COLUMN]] = 1
    at = 2 * size
    for row in range(body[ROW] - vision, body[ROW] + vision + 1):
        for column in range(body[COLUMN] - vision, body[COLUMN] + vision + 1):
            inside = 0 <= row < size and 0 <= column < size
            floats[at + OUTSIDE] = not inside
            floats[at + PREY] = row == prey[ROW] and column == prey[COLUMN]
            floats[at + PREDATORS] = crowd[row * size + column] if inside else 0
            at += CELL_FLOATS


@rule
def observe(batch: Batch, b: int, bodies: np.ndarray, crowd: np.ndarray, chase: Chase) -> None:
    """`crowd`: scratch, int32 [size x size], of the predators on each cell. It is all zeros between calls."""
    for body in bodies[:-1]:
        crowd[body[ROW] * chase.size + body[COLUMN]] += 1
    for i in range(batch.acts.shape[1]):
        see(bodies[i], bodies[-1], crowd, chase, batch.observations[b, i])
        batch.positions[b, i, 0], batch.positions[b, i, 1] = bodies[i, ROW], bodies[i, COLUMN]
        batch.acts[b, i] = steps_to_prey(bodies, i) > 0
    for body in bodies:
        crowd[body[ROW] * chase.size + body[COLUMN]] = 0


@rule
def summarise(world: World, b: int, size: int) -> int:
    """Write the figures that end the global state, and count the predators on the prey."""
    predators, arrived, total, farthest = world.bodies.shape[1] - 1, 0, 0, 0
    for i in range(predators):
        gap = steps_to_prey(world.bodies[b], i)
        arrived, total, farthest = arrived + (gap == 0), total + gap, max(farthest, gap)
    figures = world.state[b, 2 * size :]
    figures[0], figures[1] = world.search[b, FOUND_AT] != NEVER, world.search[b, CELLS_SEEN] / size**2
    figures[2], figures[3], figures[4] = arrived / predators, total / predators / size, farthest / size
    return arrived


@kernel
def start_games(batch: Batch, world: World, crowd: np.ndarray, chase: Chase, which: np.ndarray) -> None:
    size = chase.size
    for b in range(len(which)):
        if not which[b]:
            continue
        bodies = world.bodies[b]
        scatter(bodies, crowd, size, batch.streams[b])
        for body in bodies:
            crowd[body[ROW] * size + body[COLUMN]] = 0
        for row in range(size):
            world.state[b, row] = row == bodies[-1, ROW]
            world.state[b, size + row] = row == bodies[-1, COLUMN]
            for column in range(size):
                world.seen[b, row, column] = False
        world.search[b, FOUND_AT], world.search[b, CELLS_SEEN] = NEVER, 0
        for i in range(batch.first.shape[1]):
            batch.first[b, i] = True
        explore(world, b, 0, chase)
        observe(batch, b, bodies, crowd, chase)
        summarise(world, b, size)


@rule
def pay_on_prey(mode: int, arrived: int) -> float:
    if mode == COOPERATIVE:
        return STEP_PAY * arrived
    return STEP_PAY / arrived if mode == COMPETITIVE else 0.0


@kernel
def advance_games(batch: Batch, world: World, crowd: np.ndarray, chase: Chase, actions: np.ndarray) -> None:
    predators = world.bodies.shape[1] - 1
    for b in range(len(actions)):
        bodies, step = world.bodies[b], batch.steps[b]
        for i in range(predators):
            gap = steps_to_prey(bodies, i)
            if gap:
                walk(bodies[i], actions[b, i, 0], chase.size)
            world.shaping[b, i] = chase.approach_bonus * (gap - steps_to_prey(bodies, i))
        if world.search[b, FOUND_AT] == NEVER:
            explore(world, b, step, chase)  # its bonus takes the place of that for approaching
        observe(batch, b, bodies, crowd, chase)
        arrived = summarise(world, b, chase.size)

        caught = arrived == predators
        ends = caught and chase.mode == MIXED
        cut = not ends and step >= chase.limit
        for i in range(actions.shape[1]):
            if i == predators:
                batch.rewards[b, i] = 0.0 if arrived else STEP_PAY
            else:
                batch.rewards[b, i] = -STEP_PAY if batch.acts[b, i] else pay_on_prey(chase.mode, arrived)
            if i < predators and not caught:
                world.shaping[b, i] -= chase.clock_cost
            batch.first[b, i], batch.terminated[b, i], batch.truncated[b, i] = False, ends, cut
        batch.done[b] = ends or cut
        found_at = world.search[b, FOUND_AT]
        batch.metrics[b, 0], batch.metrics[b, 1] = caught, arrived / predators
        batch.metrics[b, 2] = step if found_at == NEVER else found_at
