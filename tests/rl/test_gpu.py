"""The GPU learner. Set HUDDLE_TEST_GPU=1 on a host that has one."""

import os

import numpy as np
import pytest
import torch

from huddle.models.config import BUILT_IN_MODELS, NEED_TASKS
from huddle.rl import resume, train
from huddle.rl.actor import acting_call
from huddle.rl.block import Block
from huddle.rl.config import load_config
from huddle.rl.modules import build_module
from huddle.rl.peers import Peers
from huddle.rl.plan import make_plan
from huddle.rl.team_trainer import TeamTrainer
from huddle.rl.threads import Threads
from huddle.rl.user_code import make_games

pytestmark = pytest.mark.skipif(not os.environ.get("HUDDLE_TEST_GPU"), reason="set HUDDLE_TEST_GPU=1")

MODELS = [{"model.name": name} for name in BUILT_IN_MODELS] + [
    {"model.channel": "local"},
    {"model.cell": "gru", "model.egocentric": True},
    {"model.cell": "rnn", "model.memory": "between"},
    {"model.cell": "lstm", "algo.critic": "central"},
    {"model.cell": "gru", "model.name": "discrete", "model.exchanges": 2},
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: "-".join(map(str, model.values())))
def test_updates_equal_the_cpus(model):
    game = "two_goals" if model.get("model.name") in NEED_TASKS else "traffic_junction"
    exact = {"speed.precision": "float32", "algo.epochs": 2, "algo.minibatches": 1, "algo.lr": 1e-3}
    plan, _ = make_plan(load_config(game, {"steps": 20_000} | exact | model))
    (team,) = plan.teams
    modules = [build_module(team, plan.spec, plan.critic_of(team), None) for _ in range(3)]
    block = Block(make_games(plan.config, 32), plan.teams, {team.name: acting_call(modules[0])}, [0])
    trainers = [TeamTrainer(module, plan, Threads(2), Peers()) for module in (modules[1], modules[2].cuda())]
    for iteration in range(3):
        sample = block.sample(plan.config.algo, plan.sequence, np.random.default_rng(iteration))
        rows = sample.rows[team.name]
        halves = [{name: np.array_split(column, 2)[half] for name, column in rows.items()} for half in (0, 1)]
        advantages = sample.moments[team.name]["advantages"]
        sums = [each.optimise(halves, advantages, 0.0, np.random.default_rng(0)) for each in trainers]
        torch.testing.assert_close(sums[1].cpu()[:5], sums[0][:5], rtol=1e-2, atol=1.0)
    on_cpu, on_gpu = (trainer.optimiser.mean.cpu() for trainer in trainers)
    assert (on_gpu - on_cpu).norm() < 0.02 * on_cpu.norm()


@pytest.mark.parametrize(
    "layout",
    [
        {"model.cell": "mlp", "resources.runners": 2},
        {"model.cell": "lstm", "resources.runners": 2, "resources.learners": 1},
        {"model.cell": "gru", "resources.runners": 0},
    ],
    ids=lambda layout: layout["model.cell"],
)
def test_a_gpu_learner_trains_and_its_run_resumes_on_a_cpu(tmp_path, layout):
    settings = {"env.level": "easy", "steps": 200_000, "algo.games": 64, "resources.cpus": 4}
    rows = []
    run = train("traffic_junction", settings | layout, out=tmp_path / "run", on_progress=rows.append)
    assert rows[-1].row["peak_gpu_memory_mb"] > 0  # by default
    assert run.evaluation["metrics"]["success_rate"]["low"] > 0.75
    on_cpu = {"resources.gpus_per_learner": 0, "resources.runners": 0, "resources.learners": 0}
    assert resume(run, {"steps": 220_000} | on_cpu).evaluation["metrics"]["success_rate"]["low"] > 0.75
