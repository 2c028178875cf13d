"""mpe2's simple_spread_v4 stepping in one process per core, with actions drawn beforehand and no learning."""

import os
from importlib.metadata import version
from multiprocessing import Pool
from typing import Any

import numpy as np
from meter import Meter, read_job, write_result
from mpe2 import simple_spread_v4


def play(job: dict[str, Any]) -> dict[str, Any]:
    meter, game = Meter(job), simple_spread_v4.parallel_env(**job["settings"])
    agents = game.possible_agents
    draws = np.random.default_rng(0).integers(5, size=(1000, len(agents))).tolist()
    actions = [dict(zip(agents, draw, strict=True)) for draw in draws]
    steps = 0
    while True:
        game.reset()
        while game.agents:
            game.step(actions[steps % len(actions)])
            steps += 1
        if meter.iteration(steps, steps * len(agents)):
            return meter.result


if __name__ == "__main__":
    job, cores = read_job(), os.cpu_count() or 1
    with Pool(cores) as pool:
        results = pool.map(play, [job] * cores, chunksize=1)
    windows = [
        {key: sum(window[key] for window in together) for key in together[0]}
        for together in zip(*(result["windows"] for result in results), strict=True)
    ]
    write_result(job, results[0] | {"windows": windows, "versions": {"mpe2": version("mpe2")}})
