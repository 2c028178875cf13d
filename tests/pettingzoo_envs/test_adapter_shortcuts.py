"""A streamlined game plays exactly as the original."""

import numpy as np
import pytest

from huddle.pettingzoo_envs.adapter_shortcuts import streamline
from huddle.pettingzoo_envs.loading import make_parallel_env


@pytest.mark.parametrize(
    "name", ["mpe2.simple_spread_v4:parallel_env", "mpe/simple_tag-v4", "sisl/pursuit-v6"]
)
def test_a_streamlined_game_gives_the_same_steps(name):
    plain, quick = (make_parallel_env(name, {"max_cycles": 6}) for _ in range(2))
    assert streamline(quick).aec_env is quick.unwrapped
    random = np.random.default_rng(0)
    for seed in range(2):
        np.testing.assert_equal(quick.reset(seed=seed), plain.reset(seed=seed))
        while plain.agents:
            actions = {agent: random.integers(5) for agent in plain.agents}
            np.testing.assert_equal(quick.step(actions), plain.step(actions))
        assert not quick.agents
