"""N agents cover N landmarks without bumping: mpe2's `simple_spread_v4` (Lowe et al., 2017), batched.

One game's `bodies` is float64 [N, 8]. See docs/games.md.
"""

import math

import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field

from ..experiment.settings import Settings
from .batched_game import Batch, BatchedGame
from .compiling import kernel, rule
from .random_stream import uniform
from .spec import GameSpec, Kind
from .team_env import View

X, Y, VX, VY, FX, FY, LANDMARK_X, LANDMARK_Y = range(8)  # an agent's position, velocity and force; a landmark
DT, DAMPING, THRUST = 0.1, 0.25, 5.0
TOUCH, STIFFNESS, SOFTNESS = 0.3, 100.0, 1e-3  # agents touch when their centres are nearer than TOUCH
REACH = TOUCH + 40 * SOFTNESS  # from here on, the contact force is below 1e-18
COVER = 0.1  # an agent this near a landmark covers it


@rule
def steer(bodies: np.ndarray, actions: np.ndarray) -> None:
    """`actions` is [N, 1], each of (stay, -x, +x, -y, +y), or [N, 5], the strength of each from -1 to 1."""
    for i in range(len(bodies)):
        if actions.shape[1] == 1:
            move = actions[i, 0]
            bodies[i, FX] = THRUST * (int(move == 2) - int(move == 1))
            bodies[i, FY] = THRUST * (int(move == 4) - int(move == 3))
        else:
            for axis in range(2):
                back, forth = float(actions[i, 1 + 2 * axis]), float(actions[i, 2 + 2 * axis])
                bodies[i, FX + axis] = THRUST / 2 * (min(max(forth, -1.0), 1.0) - min(max(back, -1.0), 1.0))


@rule
def move(bodies: np.ndarray) -> None:
    """Agents that touch push each other apart. Positions follow the old velocities."""
    for i in range(len(bodies)):
        for j in range(i + 1, len(bodies)):
            dx, dy = bodies[i, X] - bodies[j, X], bodies[i, Y] - bodies[j, Y]
            if 0 < dx * dx + dy * dy < REACH * REACH:
                distance = math.sqrt(dx * dx + dy * dy)
                depth = (TOUCH - distance) / SOFTNESS
                if distance > 2 * TOUCH - REACH:  # any deeper, and the softplus equals its argument
                    depth = math.log1p(math.exp(depth))
                push = STIFFNESS * SOFTNESS * depth / distance
                bodies[i, FX] += push * dx
                bodies[i, FY] += push * dy
                bodies[j, FX] -= push * dx
                bodies[j, FY] -= push * dy
        for axis in range(2):
            bodies[i, X + axis] += bodies[i, VX + axis] * DT
            bodies[i, VX + axis] = bodies[i, VX + axis] * (1 - DAMPING) + bodies[i, FX + axis] * DT


@rule
def pay(bodies: np.ndarray, local_ratio: float, rewards: np.ndarray) -> tuple[int, int]:
    """Set the rewards. Returns the landmarks covered and the pairs of agents that touch."""
    n = len(bodies)
    gaps, covered, touches = 0.0, 0, 0
    for landmark in range(n):
        nearest = math.inf
        for i in range(n):
            dx, dy = bodies[i, X] - bodies[landmark, LANDMARK_X], bodies[i, Y] - bodies[landmark, LANDMARK_Y]
            nearest = min(nearest, dx * dx + dy * dy)
        gaps += math.sqrt(nearest)
        covered += nearest < COVER * COVER
    for i in range(n):
        touching = -1  # it will count itself
        for j in range(n):
            dx, dy = bodies[i, X] - bodies[j, X], bodies[i, Y] - bodies[j, Y]
            touching += dx * dx + dy * dy < TOUCH * TOUCH
        rewards[i] = -(1 - local_ratio) * gaps - local_ratio * touching
        touches += touching
    return covered, touches // 2


@rule
def observe(bodies: np.ndarray, observations: np.ndarray, positions: np.ndarray) -> None:
    """Own velocity and position, the way to each landmark and each other agent, then constant zeros."""
    n = len(bodies)
    for i in range(n):
        x, y, seen = bodies[i, X], bodies[i, Y], observations[i]
        positions[i, 0], positions[i, 1] = x, y
        seen[0], seen[1], seen[2], seen[3] = bodies[i, VX], bodies[i, VY], x, y
        for j in range(n):
            seen[4 + 2 * j], seen[5 + 2 * j] = bodies[j, LANDMARK_X] - x, bodies[j, LANDMARK_Y] - y
        for k in range(n - 1):
            j = k + (k >= i)
            seen[4 + 2 * (n + k)], seen[5 + 2 * (n + k)] = bodies[j, X] - x, bodies[j, Y] - y


@kernel
def start_games(batch: Batch, bodies: np.ndarray, collisions: np.ndarray, which: np.ndarray) -> None:
    for b in range(len(which)):
        if which[b]:
            collisions[b] = 0
            for i in range(bodies.shape[1]):
                for column in (X, Y, LANDMARK_X, LANDMARK_Y):
                    bodies[b, i, column] = 2 * uniform(batch.streams[b]) - 1
                bodies[b, i, VX] = bodies[b, i, VY] = 0.0
                batch.acts[b, i] = batch.first[b, i] = True
            observe(bodies[b], batch.observations[b], batch.positions[b])


@kernel
def advance_games(
    batch: Batch,
    bodies: np.ndarray,
    collisions: np.ndarray,
    local_ratio: float,
    limit: int,
    actions: np.ndarray,
) -> None:
    n = bodies.shape[1]
    for b in range(len(actions)):
        steer(bodies[b], actions[b])
        move(bodies[b])
        covered, touches = pay(bodies[b], local_ratio, batch.rewards[b])
        observe(bodies[b], batch.observations[b], batch.positions[b])
        collisions[b] += touches
        batch.done[b] = done = batch.steps[b] >= limit
        for i in range(n):
            batch.first[b, i], batch.truncated[b, i] = False, done
        if done:
            batch.metrics[b, 0], batch.metrics[b, 1] = covered == n, covered / n
            batch.metrics[b, 2] = collisions[b]


class SpreadSettings(Settings):
    n_agents: int = Field(default=3, ge=1, le=1_000)  # a game's observations take 24 x n_agents^2 bytes
    local_ratio: float = Field(
        default=0.5, ge=0, le=1
    )  # the weight of an agent's own collisions against the team's gaps
    max_cycles: int = Field(default=25, ge=1, le=1_000_000)
    continuous_actions: bool = False


class SimpleSpread(BatchedGame):
    Settings = SpreadSettings
    metrics = ("success_rate", "landmarks_covered", "collisions")

    def build(self) -> GameSpec:
        n = self.settings.n_agents
        self.world = {"bodies": np.zeros((self.games, n, 8)), "collisions": np.zeros(self.games, np.int64)}
        observation_space = Box(-np.inf, np.inf, (6 * n,), np.float32)
        action_space = Box(0, 1, (5,), np.float32) if self.settings.continuous_actions else Discrete(5)
        return GameSpec(
            agents=tuple(f"agent_{slot}" for slot in range(n)),
            kinds=(Kind("agent", tuple(range(n)), observation_space, action_space),),
            state_size=6 * n * n,
            has_positions=True,
            max_steps=self.settings.max_cycles,
        )

    def start(self, which: np.ndarray) -> None:
        start_games(self.batch, self.world["bodies"], self.world["collisions"], which)

    def advance(self, actions: np.ndarray) -> None:
        local_ratio, limit = float(self.settings.local_ratio), self.settings.max_cycles
        advance_games(self.batch, self.world["bodies"], self.world["collisions"], local_ratio, limit, actions)

    def view(self) -> View:
        """The state is all observations in a row, so it shares their memory."""
        return super().view()._replace(state=self.batch.observations.reshape(self.games, -1))


parallel_env = SimpleSpread.parallel_env
