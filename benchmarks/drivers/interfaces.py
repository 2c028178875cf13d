"""Times the PettingZoo views, `policy.act`, evaluation, saving and loading."""

import time
import timeit
from collections.abc import Iterator
from functools import partial
from typing import Any

from meter import read_job, write_result

from huddle import rl
from huddle.pettingzoo_envs.builtin import BUILT_IN
from huddle.pettingzoo_envs.loading import make_parallel_env

JOB = read_job()
REPEATS = JOB["windows"]

LARGE_GAMES = {"traffic_junction": {"level": "city", "n_agents": 1000}, "simple_spread": {"n_agents": 100}}
# Name -> the junction's settings, the model's, and the episodes of one evaluation.
TEAMS = {
    "10 cars, MLP 64": ({"level": "medium"}, {"width": 64}, 1000),
    "1,000 cars, LSTM 256": (LARGE_GAMES["traffic_junction"], {"cell": "lstm", "width": 256}, 2),
}

Timing = tuple[str, str, list[float]]


def episode_microseconds(game: Any, policy: Any = None) -> float:
    """The mean time of a step over whole episodes: the policy's if there is one, else the game's."""
    spent, steps = 0.0, 0
    actions = {agent: game.action_space(agent).sample() for agent in game.possible_agents}
    while spent < 0.1:
        observations, infos = game.reset(seed=steps)
        if policy:
            policy.reset()
        while game.agents:
            started = time.perf_counter()
            if policy:
                actions = policy.act(observations, infos)
            acted = time.perf_counter()
            observations, *_, infos = game.step(actions)
            spent += acted - started if policy else time.perf_counter() - acted
            steps += 1
    return 1e6 * spent / steps


def step_times(game: Any, policy: Any = None) -> list[float]:
    return [episode_microseconds(game, policy) for _ in range(1 + REPEATS)][1:]


def views() -> Iterator[Timing]:
    for name, arguments in [*((name, {}) for name in BUILT_IN), *LARGE_GAMES.items()]:
        game = make_parallel_env(name, arguments)
        yield f"PettingZoo step, {name}, {len(game.possible_agents):,} agents", "µs", step_times(game)


def milliseconds(call: Any) -> list[float]:
    return [1e3 * seconds for seconds in timeit.repeat(call, number=1, repeat=1 + REPEATS)[1:]]


def team(name: str, arguments: dict[str, Any], model: dict[str, Any], episodes: int) -> Iterator[Timing]:
    config = {
        "env": {"name": "traffic_junction", **arguments},
        "model": model,
        "algo": {"games": 2, "rollout": 4, "epochs": 1, "minibatches": 1},
        "speed": {"compile": False},
    }
    saves, stopped, path = [], [], ""
    for _ in range(REPEATS):
        path = rl.train(config, on_progress=lambda _: stopped.append(time.perf_counter()) or True).path
        saves.append(1e3 * (time.perf_counter() - stopped[-1]))
    yield f"save and stop, {name}", "ms", saves
    yield f"load_policy, {name}", "ms", milliseconds(partial(rl.load_policy, path))
    game = make_parallel_env("traffic_junction", arguments)
    yield f"policy.act, {name}", "µs", step_times(game, rl.load_policy(path))
    evaluate = partial(rl.evaluate, path, episodes=episodes)
    yield f"evaluate {episodes:,} episodes, {name}", "ms", milliseconds(evaluate)


if __name__ == "__main__":
    timings = [*views(), *(timing for name, sizes in TEAMS.items() for timing in team(name, *sizes))]
    write_result(JOB, {"timings": timings})
