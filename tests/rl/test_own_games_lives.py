"""Outside games: lives and episodes, loading, and faults."""

import json
import subprocess
import sys

import numpy as np
import pytest
from own_games import ROOT, TOYS, learn, play, rows, score, toys, training_module

from huddle.experiment.errors import InputError, RunError
from huddle.rl import evaluate, load_policy, resume
from huddle.rl.block import Block
from huddle.rl.saved import SavedTeams
from huddle.rl.user_code import make_games

# Lives and episodes


@pytest.mark.parametrize("rollout", [1, 2, 3, 4])
def test_agents_come_and_go_on_either_side_of_a_rollouts_end(tmp_path, rollout):
    settings = (
        f"algo.rollout={rollout}",
        f"algo.games={240 // rollout}",
        f"env.last_observation={rollout > 2}",
    )
    run = learn(tmp_path, "ComeAndGo", *settings, steps=4320)
    assert rows(run)[-1]["agent_steps"] == 4320 // 6 * 14
    assert score(run, metric="team_return", episodes=50, greedy=True) == 14
    assert play(load_policy(run.path, greedy=True), toys.ComeAndGo(), 0)["mayfly"] == 1


def test_a_truncation_bootstraps_and_a_termination_does_not(tmp_path):
    assert score(learn(tmp_path, "CashOut", "env.ending=truncated"), metric="success_rate") > 0.9
    assert score(learn(tmp_path, "CashOut", "env.ending=terminated", steps=3000), metric="success_rate") < 0.1


def test_a_refilled_slot_inherits_neither_memory_nor_return(tmp_path):
    run = learn(tmp_path, "Refilled", "model.name=independent", "model.cell=gru", steps=1)
    team, call = training_module(run, "local")
    block = Block(make_games(run.config, 32, ROOT / "tests"), (team,), {"team": call}, [0])
    algo = run.config.algo.model_copy(update={"rollout": 9, "gamma": 1.0, "gae_lambda": 1.0})
    columns = block.sample(algo, 9, np.random.default_rng(0)).rows["team"]
    np.testing.assert_allclose(
        columns["returns"][0, [0, 1, 2, 3, 4, 7, 8], 1], [3, 2, 1, 2, 1, 2, 1], atol=1e-4
    )

    # At a life's first step the value, which is returns - advantages, depends on the observation alone.
    values = (columns["returns"] - columns["advantages"])[:, :, 1]
    targets = columns["observation/agent/floats"][:, :, 1].argmax(-1)
    fresh = np.array([values[targets[:, 0] == target, 0][0] for target in range(4)])[targets]
    np.testing.assert_allclose(values[:, [3, 7]], fresh[:, [3, 7]], atol=1e-5)
    assert not np.allclose(values[:, 4], fresh[:, 4], atol=1e-5)


def test_garbage_in_a_vacant_slot_changes_no_weight(tmp_path):
    clean, littered = (
        learn(tmp_path, "Litter", f"env.garbage={garbage}", steps=1000) for garbage in (0, 1e6)
    )
    np.testing.assert_equal(SavedTeams.load(clean.path).weights, SavedTeams.load(littered.path).weights)


def test_a_game_that_never_ends(tmp_path):
    run = learn(tmp_path, "Endless", steps=8000)
    assert rows(run)[-1]["reward_per_agent_step"] > 0.9
    assert score(run, "evaluation.max_steps=20", episodes=10) > 18


def test_episodes_of_very_unequal_length(tmp_path):
    run = learn(tmp_path, "Uneven", steps=10000)
    metrics = evaluate(run.path, episodes=200)["metrics"]
    assert metrics["success_rate"]["mean"] > 0.9
    assert metrics["episode_length"]["low"] < 0.9 * 2 + 0.1 * 200 < metrics["episode_length"]["high"]


def test_a_size_free_policy_plays_at_another_size(tmp_path):
    assert score(learn(tmp_path, "Crowd", "env.n_agents=3", steps=3000), "env.n_agents=6") > 0.9


# Loading


def test_a_loaded_policy_sends_the_trainers_actions(tmp_path):
    run = learn(tmp_path, "Does", "env.space=box", steps=3000)
    team, call = training_module(run, "local")
    env = make_games(run.config, 16, ROOT / "tests")
    block, sent = Block(env, (team,), {"team": call}, [0]), []
    shown = [{agent: game.observe(agent) for agent in game.agents} for game in env.envs]
    for game in env.envs:
        game.pay = lambda agent, actions: sent.append(actions[agent]) or 0.0
    block.step(None)
    policy = load_policy(run.path, greedy=True)
    loaded = [action for observations in shown for action in policy.act(observations).values()]
    np.testing.assert_allclose(loaded, sent, atol=1e-3)
    assert 100 <= np.min(sent) < np.max(sent) - 10 <= 130


def test_offset_observations_and_large_rewards_score_the_same_in_a_new_process(tmp_path):
    run = learn(tmp_path, "Offset", "env.prize=1e4", quick=False)
    here = score(run)
    assert here > 0.95e4
    code = f"import json, huddle.rl as rl; print(json.dumps(rl.evaluate({run.path!r}, episodes=400)))"
    there = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert there["metrics"]["return_per_agent"]["mean"] == here


def test_a_factory_passed_in_python_trains_and_resumes(tmp_path):
    run = learn(tmp_path, lambda: toys.Crowd(4), steps=500)
    assert score(resume(run.path, ["steps=3000"]), metric="team_return") > 3.6


def test_the_users_files_reach_remote_runners(tmp_path):
    (tmp_path / "toy_games.py").write_text(TOYS.read_text())
    (tmp_path / "game.py").write_text("from toy_games import Sees\nparallel_env = lambda: Sees('dict')")
    run = learn(tmp_path, f"{tmp_path}/game.py:parallel_env", "resources.runners=1", "resources.cpus=2")
    (tmp_path / "game.py").unlink()
    assert score(run) > 0.75  # the vector or the picture alone gives 0.5


# Faults


@pytest.mark.parametrize(
    ("game", "settings", "error", "message"),
    [
        ("Faulty", ["env.fault=nan"], RunError, "Agent 'b' at step 3: its observation holds NaN"),
        ("Faulty", ["env.fault=raises"], ZeroDivisionError, "the game's own bug"),
        ("classic/connect_four-v3", [], InputError, "turn-based"),
    ],
)
def test_a_faulty_game_stops_the_run(tmp_path, game, settings, error, message):
    with pytest.raises(error, match=message):
        learn(tmp_path, game, *settings)
