"""The variational and hierarchical policies as a user meets them: trained, resumed, evaluated and loaded."""

import numpy as np
import pytest
from own_games import learn, play, score, toys

from huddle.pettingzoo_envs import blocker_v0
from huddle.rl import load_policy, resume, train
from huddle.rl.saved import SavedTeams

ALONE = {"resources.runners": 0, "resources.cpus": 1, "evaluation.episodes": 0, "speed.compile": False}


def test_shared_randomness_beats_the_blocker(tmp_path):
    run = train("blocker", ALONE | {"steps": 20_000}, out=tmp_path / "run")

    def against_blocker(**options):
        return score(run, "env.plays=200", metric="score", episodes=20, **options)

    assert against_blocker() > 0.45  # untrained, it scores 0.3; independent agents cannot pass 0.0625
    assert against_blocker(greedy=True) == 0
    returns = play(load_policy(run, seed=0), blocker_v0.parallel_env(plays=200), seed=0)
    assert returns["player_0"] > 0.4 * 200


@pytest.mark.parametrize("model", ["variational", "hierarchical"])
def test_an_outside_game_whose_agents_come_and_go_is_learned(tmp_path, model):
    run = learn(tmp_path, "ComeAndGo", f"model.name={model}", "model.latent_steps=2", steps=3000)
    assert score(run, metric="team_return", episodes=40, greedy=True) > 13
    assert sum(play(load_policy(run, greedy=True), toys.ComeAndGo(), seed=0).values()) >= 13


def test_the_latent_carries_a_message_between_unlike_agents_until_it_is_muted(tmp_path):
    run = learn(tmp_path, "Tell", "env.unlike=true", "model.name=variational")
    assert score(run, episodes=200) > 0.85
    assert score(run, episodes=200, mute=True) < 0.4


def test_a_gate_never_lifts_a_forbidden_action(tmp_path):
    run = learn(tmp_path, "Masked", "model.name=hierarchical", steps=3000)  # the game would raise
    assert score(run, episodes=100) > 0.8


@pytest.mark.parametrize("model", ["variational", "hierarchical"])
def test_a_resumed_run_keeps_its_held_noise_and_goals(tmp_path, model):
    config = {
        "env": {"name": "simple_spread"},
        "model": {"name": model, "latent_steps": 5, "goal_steps": 5},
        "algo": {"games": 4, "rollout": 8, "epochs": 1},
        "steps": 4 * 32,
    }
    whole = train(config, ALONE, out=tmp_path / "whole")
    halted = train(config, ALONE, out=tmp_path / "halves", on_progress=lambda p: p.row["env_steps"] == 64)
    assert not halted.finished
    np.testing.assert_equal(*(SavedTeams.load(run.path).weights for run in (resume(halted.path), whole)))
