"""IPPO on JaxMARL's simple_spread, with the networks, loss and shuffling of JaxMARL's MPE baselines.

The wheel holds the games but no trainer, so the algorithm is written out here. Sampling and learning are one
compiled program. Beyond the baselines, it can split the games over one XLA device per core.

Axes: T time, G games on one device, A = 3 G agents, H memory.
"""

import time
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from meter import Meter, read_job

JOB = read_job()
S = SimpleNamespace(**JOB["settings"])
jax.config.update("jax_num_cpu_devices", S.devices)
jax.config.update("jax_default_prng_impl", S.random)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

import jaxmarl  # noqa: E402  (it starts XLA, which fixes the number of devices)

# JaxMARL ends an episode one step after `max_steps`, so 24 gives mpe2's 25 steps.
GAME = jaxmarl.make("MPE_simple_spread_v3", max_steps=24, local_ratio=0.5)
GAMES = S.games // S.devices
AGENTS = GAME.num_agents * GAMES
MEMORY = 128 if S.recurrent else 0
CLIP = 0.2


def dense(width: int, gain: float) -> nn.Dense:
    return nn.Dense(width, kernel_init=nn.initializers.orthogonal(gain), dtype=S.precision)


class FeedForward(nn.Module):
    @nn.compact
    def __call__(self, memory: Array, observations: Array, first: Array) -> tuple[Array, Array, Array]:
        def tower(outputs: int, gain: float) -> Array:
            hidden = nn.tanh(dense(64, 2**0.5)(nn.tanh(dense(64, 2**0.5)(observations))))
            return dense(outputs, gain)(hidden).astype("float32")

        return memory, tower(5, 0.01), tower(1, 1.0)[..., 0]


class Recurrent(nn.Module):
    @nn.compact
    def __call__(self, memory: Array, observations: Array, first: Array) -> tuple[Array, Array, Array]:
        def advance(cell: nn.GRUCell, memory: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
            return cell(jnp.where(inputs[1][:, None], 0, memory), inputs[0])

        encoded = nn.relu(dense(128, 2**0.5)(observations))
        over_time = nn.scan(advance, variable_broadcast="params", split_rngs={"params": False})
        memory, hidden = over_time(nn.GRUCell(MEMORY, dtype=S.precision), memory, (encoded, first))

        def head(outputs: int, gain: float) -> Array:
            return dense(outputs, gain)(nn.relu(dense(128, 2.0)(hidden))).astype("float32")

        return memory, head(5, 0.01), head(1, 1.0)[..., 0]


class Games(NamedTuple):
    state: Any
    observations: Array  # [A, 18]
    first: Array  # [A]
    memory: Array  # [A, H]
    earned: Array  # [A] return so far


class Batch(NamedTuple):
    observations: Array  # [T, A, 18]
    first: Array  # [T, A], as are the rest
    actions: Array
    log_probs: Array
    values: Array
    advantages: Array


NETWORK = Recurrent() if S.recurrent else FeedForward()
ITERATIONS = int(S.steps) // (S.games * S.rollout)
RATE = optax.linear_schedule(S.lr, 0.0, ITERATIONS * S.epochs * S.minibatches) if S.anneal else S.lr
OPTIMISER = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(RATE, eps=1e-5))


def join(by_agent: dict[str, Array]) -> Array:
    return jnp.concatenate([by_agent[agent] for agent in GAME.agents])


def pick(log_probs: Array, actions: Array) -> Array:
    return jnp.take_along_axis(log_probs, actions[..., None], -1)[..., 0]


def sample(weights: Any, games: Games, key: Array) -> tuple[Games, Batch, Array]:
    """One rollout with its advantages, and the count and summed return of the agents' finished episodes."""

    def act(games: Games) -> tuple[Array, Array, Array]:
        memory, logits, values = NETWORK.apply(
            weights, games.memory, games.observations[None], games.first[None]
        )
        return memory, nn.log_softmax(logits[0]), values[0]

    def step(games: Games, key: Array) -> tuple[Games, tuple]:
        action_key, game_key = jax.random.split(key)
        memory, log_probs, values = act(games)
        actions = jax.random.categorical(action_key, log_probs)
        by_agent = dict(zip(GAME.agents, actions.reshape(-1, GAMES), strict=True))
        seen, state, rewards, done, _ = jax.vmap(GAME.step)(
            jax.random.split(game_key, GAMES), games.state, by_agent
        )
        rewards, done = join(rewards), join(done)
        earned = games.earned + rewards
        record = (games.observations, games.first, actions, pick(log_probs, actions), values)
        ended = jnp.array([done.sum(), (earned * done).sum()])
        return Games(state, join(seen), done, memory, earned * ~done), (record, rewards, done, ended)

    def look_back(later: tuple[Array, Array], now: tuple[Array, ...]) -> tuple[tuple[Array, Array], Array]:
        (advantage, next_value), (reward, done, value) = later, now
        advantage = reward - value + S.gamma * ~done * (next_value + S.gae_lambda * advantage)
        return (advantage, value), advantage

    games, (record, rewards, done, ended) = jax.lax.scan(step, games, jax.random.split(key, S.rollout))
    last = (jnp.zeros(AGENTS), act(games)[2])
    _, advantages = jax.lax.scan(look_back, last, (rewards * S.reward_scale, done, record[-1]), reverse=True)
    return games, Batch(*record, advantages), ended.sum(0)


def loss(weights: Any, memory: Array, batch: Batch) -> Array:
    _, logits, values = NETWORK.apply(weights, memory, batch.observations, batch.first)
    log_probs = nn.log_softmax(logits)
    ratio = jnp.exp(pick(log_probs, batch.actions) - batch.log_probs)
    advantages = (batch.advantages - batch.advantages.mean()) / (batch.advantages.std() + 1e-8)
    gain = jnp.minimum(ratio * advantages, ratio.clip(1 - CLIP, 1 + CLIP) * advantages)
    moved = values - batch.values
    error = jnp.maximum((moved - batch.advantages) ** 2, (moved.clip(-CLIP, CLIP) - batch.advantages) ** 2)
    entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
    return (0.25 * error - gain - S.entropy * entropy).mean()


def learn(learner: tuple, memory: Array, batch: Batch, key: Array) -> tuple:
    if not S.recurrent:  # single steps are shuffled: [T, A] -> [1, T A]
        batch = jax.tree.map(lambda column: column.reshape(1, -1, *column.shape[2:]), batch)
        memory = jnp.zeros((S.rollout * AGENTS, 0))

    def update(learner: tuple, rows: Array) -> tuple[tuple, None]:
        weights, moments = learner
        gradient = jax.grad(loss)(weights, memory[rows], jax.tree.map(lambda column: column[:, rows], batch))
        change, moments = OPTIMISER.update(jax.lax.pmean(gradient, "device"), moments)
        return (optax.apply_updates(weights, change), moments), None

    def epoch(learner: tuple, key: Array) -> tuple[tuple, None]:
        return jax.lax.scan(
            update, learner, jax.random.permutation(key, len(memory)).reshape(S.minibatches, -1)
        )

    return jax.lax.scan(epoch, learner, jax.random.split(key, S.epochs))[0]


def begin(seed: Array) -> tuple:
    weight_key, key = jax.random.split(jax.random.key(seed))
    game_key, key = jax.random.split(jax.random.fold_in(key, jax.lax.axis_index("device")))
    seen, state = jax.vmap(GAME.reset)(jax.random.split(game_key, GAMES))
    games = Games(state, join(seen), jnp.ones(AGENTS, bool), jnp.zeros((AGENTS, MEMORY)), jnp.zeros(AGENTS))
    weights = NETWORK.init(weight_key, games.memory, games.observations[None], games.first[None])
    return (weights, OPTIMISER.init(weights)), games, key


def iterate(carry: tuple, _: None) -> tuple[tuple, Array]:
    learner, before, key = carry
    sample_key, learn_key, key = jax.random.split(key, 3)
    games, batch, ended = sample(learner[0], before, sample_key)
    return (learn(learner, before.memory, batch, learn_key), games, key), ended


def main() -> None:
    meter = Meter(JOB)
    # Several iterations to a call, so that Python's share of the time is nil.
    together = max(1, (4096 if S.recurrent else 25_000) // (S.games * S.rollout))
    started = time.perf_counter()
    carry = jax.pmap(begin, "device")(jnp.full(S.devices, JOB.get("seed", 0)))
    several = jax.pmap(lambda carry: jax.lax.scan(iterate, carry, length=together), "device")
    program = several.lower(carry).compile()
    compile_seconds = time.perf_counter() - started
    for call in range(1, ITERATIONS // together + 1):
        carry, ended = program(carry)
        lives, earned = jax.device_get(ended).sum((0, 1)).tolist()
        steps = call * together * S.games * S.rollout
        if meter.iteration(
            steps, steps * GAME.num_agents, int(lives) // GAME.num_agents, earned / max(lives, 1)
        ):
            break
    meter.finish(
        compile_seconds=compile_seconds, versions={name: version(name) for name in ("jaxmarl", "jax")}
    )


if __name__ == "__main__":
    main()
