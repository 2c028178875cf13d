"""What every batched game must keep to: the `TeamEnv` contract, and PettingZoo's through its view."""

import os
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from pettingzoo.test import parallel_api_test, parallel_seed_test

from huddle.experiment.errors import InputError
from huddle.pettingzoo_envs import simple_spread_v0, traffic_junction_v0
from huddle.pettingzoo_envs.builtin import BUILT_IN, game_class
from huddle.pettingzoo_envs.loading import make_team_env
from huddle.pettingzoo_envs.random_stream import uniform

EXAMPLE = f"{Path(__file__).parents[2]}/examples/own_batched_game.py:Gather"
GAMES = [
    *[(name, {"plays": 20} if name == "blocker" else {}) for name in BUILT_IN],
    ("hare_hunters", {"size": 9, "stags": True, "moving": True, "observation": "global"}),
    ("traffic_junction", {"level": "easy", "rules": "ic3net"}),
    ("traffic_junction", {"level": "hard", "rules": "ic3net", "vision": 1}),
    ("traffic_junction", {"level": "city", "n_agents": 35}),
    ("traffic_junction", {"level": "city", "rules": "ic3net"}),
    ("simple_spread", {"n_agents": 5, "continuous_actions": True}),
    (EXAMPLE, {"n_agents": 2}),
]
every_game = pytest.mark.parametrize(("name", "settings"), GAMES, ids=lambda value: str(value).split("/")[-1])


def started(name, settings, seeds):
    game = make_team_env(name, settings, len(seeds))
    game.seed(np.array(seeds, np.uint64))
    game.reset(np.ones(len(seeds), bool))
    return game


def random_actions(game, random):
    """The same in every game of the batch."""
    (kind,) = game.spec.kinds
    if kind.discrete_actions:
        part, actions = "discrete", random.integers(kind.discrete_actions[0], size=(len(kind.slots), 1))
    else:
        part, actions = "continuous", random.normal(size=(len(kind.slots), kind.continuous_actions))
    return {kind.name: {part: np.stack([actions] * game.games)}}


def record(game, steps=70):
    """[B, everything that each game gave]"""
    random, trace = np.random.default_rng(0), []
    for _ in range(steps):
        outcome = game.step(random_actions(game, random))
        metrics = [values * outcome.done for values in outcome.metrics.values()]
        game.reset(outcome.done)
        arrays = (*outcome[:4], *metrics, game.batch.observations, game.view().acts, game.view().first)
        trace += [array.reshape(game.games, -1).copy() for array in arrays]
    return np.hstack(trace)


@every_game
def test_lives_begin_and_end_as_the_contract_says(name, settings):
    game, random, episodes = started(name, settings, range(16)), np.random.default_rng(0), 0
    assert (game.view().first == game.view().alive).all()
    for _ in range(130):
        alive = game.view().alive.copy()
        outcome, view = game.step(random_actions(game, random)), game.view()
        ended, done = outcome.terminated | outcome.truncated, outcome.done.copy()
        assert not (outcome.terminated & outcome.truncated).any()
        assert not ended[~alive].any() and not outcome.rewards[~alive].any()
        assert (ended == alive)[done].all() and not outcome.truncated[~done].any()
        assert (view.alive == (alive & ~ended) | view.first)[~done].all()
        assert not (view.first & alive & ~ended).any()
        assert not game.batch.observations[~view.alive].any()
        assert game.batch.observations[outcome.truncated].any(axis=-1).all()
        assert game.batch.steps.max() <= game.spec.max_steps

        kept = deepcopy((outcome, game.batch.observations[~done]))
        game.reset(outcome.done)
        np.testing.assert_equal((outcome, game.batch.observations[~done]), kept)
        episodes += done.sum()
    assert episodes >= 32


@every_game
def test_a_game_follows_its_own_seed_alone(name, settings):
    together = record(started(name, settings, [5, 6, 2**64 - 1]))
    assert (together[1] == record(started(name, settings, [6]))[0]).all()
    assert (together[0] != together[1]).any() or name == "blocker"  # whose rules draw nothing


def test_a_seed_waits_for_the_next_reset():
    game, untouched = (started("traffic_junction", {}, [1]) for _ in range(2))
    game.seed(np.array([2], np.uint64))
    assert (record(game, 40) == record(untouched, 40)).all()
    assert (record(game) == record(started("traffic_junction", {}, [2]))).all()


@every_game
def test_saved_and_copied_games_go_on_exactly(name, settings):
    game, other = started(name, settings, [1, 2]), started(name, settings, [3, 4])
    game.set_progress(0.4)
    record(game, 17)
    other.set_state(safetensors.numpy.load(safetensors.numpy.save(game.get_state())))
    copy = deepcopy(game)
    np.testing.assert_equal(other.view(), game.view())
    expected = record(game)
    assert (record(other) == expected).all() and (record(copy) == expected).all()


def test_arrays_of_another_size_are_refused():
    game = started("simple_spread", {}, [1, 2])
    with pytest.raises(InputError, match="saved games differ"):
        game.set_state(started("simple_spread", {}, [1]).get_state())
    with pytest.raises(ValueError, match=r"shape \(2, 3, 1\), not \(2, 3\)"):
        game.step({"agent": {"discrete": np.zeros((2, 3), np.int64)}})


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("trafic_junction", {}, "Did you mean 'traffic_junction'"),
        ("traffic_junction", {"level": "medum"}, "Did you mean 'medium'"),
        ("traffic_junction", {"arival_rate": 0.1}, "Did you mean 'env.arrival_rate'"),
        ("traffic_junction", {"n_agents": 0}, "env.n_agents"),
        ("traffic_junction", {"n_agents": 5_000}, "level=city"),
        ("traffic_junction", {"level": "city", "n_agents": 10**7}, "1000000"),
        ("traffic_junction", {"start_rate": 0.5}, r"above arrival_rate \(0.2\)"),
        ("traffic_junction", {"ramp_start": 0.7}, "above ramp_end"),
        ("simple_spread", {"N": 6}, "env.n_agents"),
        ("simple_spread", {"local_ratio": 2}, "env.local_ratio"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(InputError, match=message):
        game_class(name)(1, **settings)


@every_game
@pytest.mark.filterwarnings("error")
def test_the_view_passes_pettingzoos_tests(name, settings):
    parallel_env = make_team_env(name, settings, 1).parallel_env
    parallel_api_test(parallel_env(**settings), num_cycles=100)
    parallel_seed_test(lambda: parallel_env(**settings))


def test_the_view_shows_what_the_batch_does():
    env, game = traffic_junction_v0.parallel_env(), started("traffic_junction", {}, [3])
    (observations, infos), random, history = env.reset(seed=3), np.random.default_rng(0), []
    while env.agents:
        actions = random_actions(game, random)
        chosen = zip(env.agents, actions["car"]["discrete"].ravel(), strict=True)
        outcome, view = game.step(actions), game.view()
        observations, rewards, terminations, truncations, infos = env.step(
            {agent: action for agent, action in chosen if infos[agent]["active"]}
        )
        assert list(rewards.values()) == outcome.rewards[0].tolist()
        assert all(env.observation_space(agent).contains(seen) for agent, seen in observations.items())
        assert all(terminations[agent] + truncations[agent] == outcome.done[0] for agent in infos)
        expected = [view.observations["car"]["bits"], view.acts, view.first, view.positions]
        history.append((observations, infos, [array[0].copy() for array in expected]))
    assert all(info["collisions"] == outcome.metrics["collisions"][0] > 0 for info in infos.values())
    for observations, infos, expected in history:  # later steps must have left these alone
        got = [[info[key] for info in infos.values()] for key in ("active", "first", "position")]
        np.testing.assert_equal(list(map(np.array, [list(observations.values()), *got])), expected)


@pytest.mark.parametrize(
    ("continuous", "action"),
    [(False, a) for a in (5, -1, 1.5, "left", None, [0, 1], 2**70)]
    + [(True, a) for a in (1, [0.0] * 4, [np.nan] * 5)],
    ids=str,
)
def test_the_view_names_a_bad_action_and_goes_on(continuous, action):
    env = simple_spread_v0.parallel_env(continuous_actions=continuous)
    env.reset(seed=0)
    good = dict.fromkeys(env.agents, np.ones(5) if continuous else 1)
    with pytest.raises(InputError, match="agent_1 needs an action in"):
        env.step({**good, "agent_1": action})
    assert env.game.batch.steps[0] == 0
    assert env.step({**good, "agent_1": [1] * 5 if continuous else np.array([1])})[0].keys() == good.keys()


def test_the_view_explains_misuse():
    env = simple_spread_v0.parallel_env()
    with pytest.raises(InputError, match="call reset"):
        env.step({})
    with pytest.raises(InputError, match="seed"):
        env.reset(seed=-1)
    env.reset()
    for actions, message in [({}, "none was given"), ({"agent0": 1}, "'agent_0'"), ([0, 0, 0], "dict")]:
        with pytest.raises(InputError, match=message):
            env.step(actions)


def test_the_example_can_be_won():
    game, won = started(EXAMPLE, {}, range(50)), np.zeros(50, bool)
    for _ in range(6):
        bits = game.view().observations["walker"]["bits"]
        cells, goals = bits[:, :, :7].argmax(axis=2), bits[:, :1, 7:].argmax(axis=2)
        outcome = game.step({"walker": {"discrete": np.sign(goals - cells)[..., None] + 1}})
        won |= outcome.terminated.all(axis=1) & (outcome.metrics["success_rate"] == 1)
    assert won.all() and not bits[:, 1:, 7:].any()


@pytest.mark.filterwarnings("ignore:overflow")
def test_the_random_stream_is_splitmix64():
    stream = np.zeros(1, np.uint64)
    assert [uniform(stream), uniform(stream)] == [
        (bits >> 11) / 2**53 for bits in (0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4)
    ]


def test_the_cache_notices_an_edit_to_a_rule_in_another_file(tmp_path):
    imports = "from huddle.pettingzoo_envs.compiling import kernel, rule\n"
    (tmp_path / "game.py").write_text(
        f"{imports}from helper import answer\n@kernel\ndef ask(): return answer()\n"
        "print(ask(), len(ask.stats.cache_hits))"
    )

    def run(answer):
        (tmp_path / "helper.py").write_text(f"{imports}@rule\ndef answer(): return {answer}")
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output(
            [sys.executable, "-B", tmp_path / "game.py"], env=environment, text=True
        )

    assert [run(answer).split() for answer in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
