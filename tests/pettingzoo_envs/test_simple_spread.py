"""The batched simple_spread against mpe2's."""

import numpy as np
import pytest
from mpe2 import simple_spread_v4

from huddle.pettingzoo_envs import simple_spread_v0
from huddle.pettingzoo_envs.simple_spread_v0 import LANDMARK_X, SimpleSpread, X


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize(("n", "local_ratio"), [(1, 0.5), (2, 1.0), (3, 0.5), (6, 0.0), (12, 0.3)])
def test_it_matches_mpe2_step_by_step(n, local_ratio, continuous):
    settings = {"local_ratio": local_ratio, "max_cycles": 20, "continuous_actions": continuous}
    ours = simple_spread_v0.parallel_env(n_agents=n, **settings)
    theirs = simple_spread_v4.parallel_env(N=n, **settings)
    assert ours.possible_agents == theirs.possible_agents
    for agent in ours.possible_agents:
        assert ours.observation_space(agent) == theirs.observation_space(agent)
        assert ours.action_space(agent) == theirs.action_space(agent)
    assert ours.state_space == theirs.state_space

    random, collisions = np.random.default_rng(n), 0
    for seed, spread in enumerate([1, 0.1]):  # the second episode starts in a heap
        ours.reset(seed=seed)
        theirs.reset(seed=seed)
        world, bodies = theirs.unwrapped.world, ours.game.world["bodies"][0]
        bodies[:, X : X + 2] *= spread
        for agent, landmark, body in zip(world.agents, world.landmarks, bodies, strict=True):
            agent.state.p_pos = body[X : X + 2].copy()
            landmark.state.p_pos = body[LANDMARK_X:].copy()
        while theirs.agents:
            # In 256ths, so that rescaling them to [-1, 1] rounds nothing.
            choices = random.integers(257, size=(n, 5)).astype(np.float32) / 256
            actions = dict(
                zip(theirs.agents, choices if continuous else random.integers(5, size=n), strict=True)
            )
            got, expected = ours.step(actions), theirs.step(actions)
            for agent in actions:
                np.testing.assert_allclose(got[0][agent], expected[0][agent], atol=1e-6)
            assert got[1] == pytest.approx(dict(expected[1]), rel=1e-6)
            assert got[2:4] == expected[2:4]
            assert ours.agents == theirs.agents
            np.testing.assert_allclose(ours.state(), theirs.state(), atol=1e-6)
        collisions += got[4]["agent_0"]["collisions"]
    assert (collisions > 0) == (n > 1)


def test_bodies_start_uniformly_and_at_rest():
    game = SimpleSpread(5_000)
    game.seed(np.arange(5_000, dtype=np.uint64))
    game.reset(np.ones(5_000, bool))
    seen = game.view().observations["agent"]["floats"]
    places = np.hstack([seen[:, :, 2:4].reshape(-1, 6), seen[:, 0, 4:10] + np.tile(seen[:, 0, 2:4], 3)])
    assert not seen[:, :, :2].any()
    assert np.abs(places).max() <= 1 + 1e-6
    assert places.mean(axis=0) == pytest.approx(0, abs=0.03)
    assert np.cov(places.T) == pytest.approx(np.eye(12) / 3, abs=0.02)


def test_success_is_every_landmark_covered_at_the_end():
    game = SimpleSpread(2, n_agents=2, max_cycles=1)
    game.reset(np.ones(2, bool))
    bodies = game.world["bodies"]
    bodies[:, :, LANDMARK_X:] = [[0, 0], [1, 0]]
    bodies[:, :, X : X + 2] = [[[1, 0.09], [0, 0]], [[0, 0.11], [1, 0]]]
    outcome = game.step({"agent": {"discrete": np.zeros((2, 2, 1), np.int64)}})
    assert outcome.metrics["success_rate"].tolist() == [1, 0]
    assert outcome.metrics["landmarks_covered"].tolist() == [1, 0.5]
    assert outcome.rewards[:, 0] == pytest.approx([-0.045, -0.055])


def test_continuous_actions_are_clipped():
    game = SimpleSpread(1, n_agents=1, continuous_actions=True)
    game.reset(np.ones(1, bool))
    game.step({"agent": {"continuous": np.array([[[0, -9, 9, 1, -1]]], np.float32)}})
    assert game.view().observations["agent"]["floats"][0, 0, :2].tolist() == [0.5, -0.5]
