"""Outside games: spaces, messages, rewards, teams and the central critic."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from own_games import ROOT, learn, play, rows, score, toys, training_module

from huddle.pettingzoo_envs.loading import make_parallel_env
from huddle.rl import evaluate, load_policy
from huddle.rl.actor import Actor
from huddle.rl.saved import SavedTeams
from huddle.rl.user_code import make_games

# Spaces


@pytest.mark.parametrize("space", toys.OBSERVATIONS)
def test_every_kind_of_observation(tmp_path, space):
    assert score(learn(tmp_path, "Sees", f"env.space={space}", steps=6000 if space == "dict" else 4000)) > 0.9


@pytest.mark.parametrize("space", toys.ACTIONS)
def test_every_kind_of_action(tmp_path, space):
    assert (
        score(
            learn(tmp_path, "Does", f"env.space={space}", steps=14000 if space == "box" else 4000),
            greedy=True,
        )
        > 0.9
    )


@pytest.mark.parametrize("where", ["observation", "info"])
def test_an_illegal_action_is_never_sent(tmp_path, where):
    # The game raises on one. A policy that has learned nothing would send it one time in four.
    untrained = learn(tmp_path, "Masked", f"env.where={where}", steps=1)
    assert 0.25 < score(untrained) < 0.42
    policy, env = load_policy(untrained.path, seed=0), toys.Masked(where)
    assert 0.2 < np.mean([play(policy, env, seed)["a"] for seed in range(60)]) < 0.5
    assert score(learn(tmp_path, "Masked", f"env.where={where}", steps=4000)) > 0.9


def test_pistonball_trains_through_supersuit(tmp_path):
    wrappers = (
        "[color_reduction_v0, {name: resize_v1, x_size: 16, y_size: 32}, {frame_stack_v1: {stack_size: 2}}]"
    )
    game = ("env.n_pistons=4", "env.max_cycles=4", f"env.wrappers={wrappers}")
    run = learn(tmp_path, "butterfly/pistonball-v6", *game, "algo.games=2", "algo.rollout=4", steps=24)
    assert SavedTeams.load(run.path).spec.kinds[0].observation_parts == {"image0": ((32, 16, 2), "uint8")}
    assert rows(run)[-1]["approx_kl"] > 0
    assert score(run, metric="episode_length", episodes=1) <= 4


# Messages


@pytest.mark.parametrize("setting", ["env.unlike=false", "env.unlike=true", "model.share_weights=false"])
def test_b_names_what_only_a_sees(tmp_path, setting):
    run = learn(tmp_path, "Tell", "model.name=commnet", setting, quick=False)
    assert score(run, metric="success_rate") > 0.95
    assert score(run, metric="success_rate", mute=True) == pytest.approx(0.25, abs=0.08)


def test_without_a_channel_b_only_guesses(tmp_path):
    run = learn(tmp_path, "Tell", "model.name=independent")
    assert score(run, metric="success_rate") == pytest.approx(0.25, abs=0.08)


def test_mpe2s_speaker_and_listener_need_no_padding(tmp_path):
    run = learn(tmp_path, "mpe/simple_speaker_listener-v4", steps=600)
    env = make_parallel_env("mpe/simple_speaker_listener-v4", {})
    policy, (observations, infos) = load_policy(run.path, seed=0), env.reset(seed=0)
    sent = [policy.act(observations, infos) for _ in range(100)]
    assert {actions["speaker_0"] for actions in sent} == {0, 1, 2}
    assert {actions["listener_0"] for actions in sent} == {0, 1, 2, 3, 4}
    assert "mpe2 1." in Path(run.path, "config.yaml").read_text()


def test_the_example_game_is_solved(tmp_path):
    run = learn(
        tmp_path, f"{ROOT}/examples/own_game.py:parallel_env", "model.name=commnet", steps=20000, quick=False
    )
    assert run.main_metric == "success_rate"
    assert score(run, metric="success_rate") > 0.95
    assert score(run, metric="success_rate", mute=True) < 0.5


# Rewards and identities


def test_opposite_rewards_teach_opposite_actions(tmp_path):
    assert score(learn(tmp_path, "Opposite", steps=3000), metric="success_rate") > 0.95


def test_identical_agents_learn_to_differ(tmp_path):
    assert score(learn(tmp_path, "Twins", steps=10000)) > 0.9


@pytest.mark.parametrize("how", ["inactive", "leaves"])
def test_an_agent_that_stopped_acting_learns_from_the_final_reward(tmp_path, how):
    assert score(learn(tmp_path, "Sacrifice", f"env.how={how}", steps=10000)) > 0.9


def test_returns_and_steps_are_counted_exactly(tmp_path):
    run = learn(tmp_path, "Constant", "algo.games=4", "algo.rollout=8", steps=64)
    expected = {"return_per_agent": 10, "team_return": 30, "episode_length": 5}
    assert [(row["env_steps"], row["agent_steps"]) for row in rows(run)] == [(32, 96), (64, 192)]
    assert all(row.items() >= expected.items() for row in rows(run))
    assert {
        name: figure["mean"] for name, figure in evaluate(run.path, episodes=7)["metrics"].items()
    } == expected


# Teams


@pytest.fixture(scope="module")
def two_teams(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("teams")
    return learn(tmp_path, "TwoTeams", "teams.red.agents=red_*", "teams.blue.agents=blue_*")


def test_no_message_crosses_between_teams(two_teams):
    assert score(two_teams, metric="red/return_per_agent") > 0.95
    assert score(two_teams, metric="blue/return_per_agent") == pytest.approx(0.25, abs=0.08)


def test_one_team_loads_alone(two_teams):
    red, env = load_policy(two_teams.path, team="red", greedy=True), toys.TwoTeams()
    for seed in range(10):
        red.reset()
        actions = red.act(*env.reset(seed=seed))
        assert actions.keys() == {"red_0", "red_1"}
        assert actions["red_1"] == env.targets["red_0"]


def test_a_frozen_team_from_another_run_keeps_its_weights(tmp_path, two_teams):
    red = ("teams.red.frozen=true", f"teams.red.init_from={two_teams.path}")
    run = learn(tmp_path, "TwoTeams", *red, "teams.blue.model.name=independent", steps=600)
    before, after = (SavedTeams.load(each.path).weights["red"] for each in (two_teams, run))
    assert after
    np.testing.assert_equal(after, {name: before[name] for name in after})
    assert score(run, metric="red/return_per_agent") > 0.95


# The central critic


@pytest.mark.parametrize("agents", [2, 3, 17])
def test_one_switch_gives_a_central_critic_at_any_size(tmp_path, agents):
    run = learn(
        tmp_path,
        "Crowd",
        f"env.n_agents={agents}",
        "model.name=independent",
        "algo.critic=central",
        steps=3000,
    )
    assert score(run, episodes=100) > 0.9

    team, call = training_module(run, "central")
    env = make_games(run.config, 1, ROOT / "tests")
    env.reset(np.ones(1, bool))
    actor = Actor(team, env.spec, call, 1)
    inputs = deepcopy(actor.read(env.view(), np.ones(1, bool), None))
    before = actor.think(inputs)
    inputs["observation/agent/floats"][0, 0, 1] *= -1
    after = actor.think(inputs)
    assert after["values"][0, 0, 0] != before["values"][0, 0, 0]
    assert after["log_prob"][0, 0, 0] == before["log_prob"][0, 0, 0]


def test_the_central_critic_reads_the_state_and_acting_does_not(tmp_path):
    local, central = (learn(tmp_path, "Weather", f"algo.critic={critic}") for critic in ("local", "central"))
    assert rows(central)[-1]["value_loss"] < 0.1 * rows(local)[-1]["value_loss"]
    env = toys.Weather()
    env.state = None
    policy = load_policy(central.path, greedy=True)
    assert all(play(policy, env, seed)["a"] in (-4, 6) for seed in range(20))
