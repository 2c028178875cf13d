"""Recursive policies in whole runs: replay, metrics for each task, resuming, and a game from outside."""

import numpy as np
import pytest
import torch
from own_games import ROOT, learn, play, rows

from huddle.experiment.errors import InputError
from huddle.pettingzoo_envs import two_goals_v0
from huddle.pettingzoo_envs.loading import make_parallel_env
from huddle.rl import evaluate, load_policy, resume, train
from huddle.rl.actor import acting_call
from huddle.rl.block import Block
from huddle.rl.config import load_config
from huddle.rl.modules import build_module
from huddle.rl.plan import make_plan
from huddle.rl.saved import SavedTeams
from huddle.rl.user_code import make_games

PORTERS = f"{ROOT}/examples/own_task_game.py:Porters"
SMALL = {"algo.games": 16, "algo.rollout": 16, "steps": 1024, "evaluation.episodes": 0, "resources.cpus": 1}


def porters_at_play(settings):
    model = {"name": "recursive", "width": 16, "call_depth": 2, "call_steps": 4, "call_prior": 0.5}
    plan, _ = make_plan(load_config({"env": {"name": PORTERS, "n_agents": 3}, "model": model}, settings))
    calls = {}
    torch.manual_seed(0)
    for team in plan.teams:
        module = build_module(team, plan.spec, plan.critic_of(team), None)
        for parameter in module.parameters():
            parameter.data += 0.1 * torch.randn_like(parameter)
        calls[team.name] = acting_call(module)
    return plan, Block(make_games(plan.config, 4), plan.teams, calls, [0])


@pytest.mark.parametrize(
    "settings",
    [
        {"model.fine_tune": False},
        {"model.talk": True, "model.cell": "lstm", "algo.critic": "central"},
        {"model.cell": "gru", "model.share_weights": False},
        {"model.cell": "rnn", "model.name": "task_conditional"},
        {"model.channel": "gated"},
        {"model.channel": "discrete", "model.name": "task_conditional"},
    ],
    ids=str,
)
def test_the_learner_reproduces_the_runners_log_probabilities(settings):
    plan, block = porters_at_play(settings)
    played = block.sample(plan.config.algo, plan.sequence, np.random.default_rng(0)).rows["team"]
    batch = {name: torch.from_numpy(column) for name, column in played.items()}
    now = block.actors[0].call.module.forward_train(batch)
    torch.testing.assert_close(now["log_prob"], batch["log_prob"], atol=1e-5, rtol=0)
    values = (batch["returns"] - batch["advantages"])[batch["alive"]]
    torch.testing.assert_close(now["values"][batch["alive"]], values, atol=1e-4, rtol=0)
    assert batch["log_prob"][batch["acts"]].std() > 0.05 and not batch["acts"].all()


@pytest.mark.parametrize("name", ["recursive", "task_conditional"])
def test_values_do_not_depend_on_an_agents_own_gate(name):
    plan, block = porters_at_play({"model.name": name, "model.channel": "gated"})
    played = block.sample(plan.config.algo, plan.sequence, np.random.default_rng(0)).rows["team"]
    batch = {name: torch.from_numpy(column) for name, column in played.items()}
    flipped = batch["choice/gate0"].clone()
    flipped[:, :, 0] = 1 - flipped[:, :, 0]
    module = block.actors[0].call.module
    before, after = module.step(batch), module.step(batch | {"choice/gate0": flipped})
    acts = batch["acts"][:, :, 0]
    torch.testing.assert_close(before["values"][:, :, 0][acts], after["values"][:, :, 0][acts])
    assert (before["values"] - after["values"]).abs().max() > 1e-3  # its team mates heard it
    assert {f"tally/{tally}" for tally in {"talk_rate", *module.tallies}} <= before.keys()


def test_figures_for_each_task_equal_a_naive_count():
    teams = {"a": {"agents": ["porter_0"], "model": {"name": "commnet"}}, "b": {"agents": ["porter_[12]"]}}
    plan, block = porters_at_play({"teams": teams})
    random, expected, inside = np.random.default_rng(0), {}, {}
    for _ in range(40):
        acts, tasks = block.env.view().acts.copy(), block.env.view().task.copy()
        outcome = block.step(random)
        for game, slot in np.argwhere(acts[:, 1:]):
            called = block.actors[1].memory["memory/stack"][game, 0, slot, 1] >= 0
            inside.setdefault(game, {}).setdefault(slot + 1, []).append(called)
        for game in np.flatnonzero(outcome.done):
            rates = {slot: np.mean(steps) for slot, steps in inside.pop(game).items()}
            expected.setdefault("b/call_rate", []).append(np.mean(list(rates.values())))
            for task in set(tasks[game]):
                name = plan.spec.tasks[task].replace(" ", "_")
                expected.setdefault(f"success_rate/{name}", []).append(outcome.metrics["success_rate"][game])
                if own := [rate for slot, rate in rates.items() if tasks[game, slot] == task]:
                    expected.setdefault(f"b/call_rate/{name}", []).append(np.mean(own))
        block.episodes.finish(outcome.done, outcome.metrics)
        block.restart(outcome.done)
    figures = block.episodes.take()
    assert len(expected) == 9 and "a/call_rate" not in figures
    for name, values in expected.items():
        np.testing.assert_allclose(figures[name], values)


def test_a_resumed_run_keeps_its_stacks_and_its_place_on_the_ramp(tmp_path):
    whole = train("two_goals", SMALL, out=tmp_path / "whole")
    half = train("two_goals", SMALL, out=tmp_path / "half", on_progress=lambda p: p.row["env_steps"] >= 512)
    rest = resume(half.path)
    np.testing.assert_equal(SavedTeams.load(whole.path).weights, SavedTeams.load(rest.path).weights)
    bonuses = [row["call_bonus"] for row in rows(whole)[1:]]  # the first ends before the time limit
    assert bonuses == [row["call_bonus"] for row in rows(rest)[1:]]
    assert 0 < bonuses[0] < bonuses[2]

    env, policy = two_goals_v0.parallel_env(), load_policy(whole.path, greedy=True)
    assert play(policy, env, 1) == play(policy, env, 1)
    metrics = evaluate(whole.path, {"env.tasks": "visit a"}, episodes=20, greedy=True)["metrics"]
    assert {name.partition("/")[2] for name in metrics} == {"", "visit_a"}
    for name in ("call_rate", "return_per_agent", "success_rate"):
        assert metrics[f"{name}/visit_a"] == metrics[name]
    with pytest.raises(InputError, match="knows the tasks"):
        evaluate(whole.path, {"env.name": "crafting"})


@pytest.mark.parametrize("model", ["recursive", "independent"])
def test_an_outside_games_tasks_are_learned(tmp_path, model):
    run = learn(tmp_path, PORTERS, f"model.name={model}", "model.width=32", steps=8000)
    metrics = evaluate(run.path, episodes=200)["metrics"]
    for task in ("west", "east", "west_east", "east_west"):
        assert metrics[f"success_rate/{task}"]["mean"] > 0.9
    policy, env = load_policy(run.path, greedy=True), make_parallel_env(PORTERS, {})
    assert min(min(play(policy, env, seed).values()) for seed in range(10)) > 0


def test_a_game_without_tasks_is_refused():
    with pytest.raises(InputError, match="possible_tasks"):
        make_plan(load_config("simple_spread", ["model.name=recursive"]))
    with pytest.raises(InputError, match="above call_bonus_end"):
        load_config("crafting", ["model.call_bonus_start=0.9"])
