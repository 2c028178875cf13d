"""Whole runs: seeds, resuming, scaling out, and models from outside."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import ray

from huddle.experiment.config import ResourcesConfig
from huddle.experiment.errors import InputError, RunError
from huddle.experiment.local_ray import ray_session
from huddle.experiment.run_folder import RunFolder
from huddle.models.team import section
from huddle.pettingzoo_envs import traffic_junction_v0
from huddle.rl import evaluate, load_policy, resume, train
from huddle.rl.algorithm import TeamPPO, TeamPPOConfig
from huddle.rl.config import load_config
from huddle.rl.loop import first_state
from huddle.rl.placement import Layout
from huddle.rl.plan import make_plan
from huddle.rl.presets import list_presets

ROOT = Path(__file__).parents[2]
TELL = f"{ROOT}/tests/toy_games.py:Tell"
SMALL = {"algo.games": 16, "steps": 2048, "model.width": 16, "evaluation.episodes": 0, "resources.cpus": 2}
IN_PROCESS = {"resources.runners": 0, "resources.learners": 0}


def saved(run):
    groups = RunFolder.open(run.path).checkpoints.load().groups
    return {f"{group}/{name}": array for group, arrays in groups.items() for name, array in arrays.items()}


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[name], other[name]) for name in one)


def rows(run):
    return [json.loads(line) for line in Path(run.path, "metrics.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("preset", list_presets())
def test_every_preset_makes_a_plan(preset):
    plan, _ = make_plan(load_config(preset))
    assert plan.config.steps > plan.games * plan.config.algo.rollout


def test_early_successes_are_reported_together_with_the_first_failures(tmp_path):
    small = {"env.name": "predator_prey", "env.level": "easy", "env.n_agents": 1, "algo.rollout": 4}
    logged = rows(train(None, SMALL | small | {"algo.games": 64, "steps": 64 * 20}, out=tmp_path / "run"))
    assert ["success_rate" in row for row in logged] == [False] * 4 + [True]
    assert logged[-1]["episodes"] >= 64
    assert 0.1 < logged[-1]["success_rate"] < 0.6


def test_a_seed_fixes_the_weights(tmp_path):
    first, again, other = (
        saved(train("traffic_junction", SMALL | {"seed": seed}, out=tmp_path / str(number)))
        for number, seed in enumerate([1, 1, 2])
    )
    assert same(first, again)
    assert not same(first, other)
    assert not ray.is_initialized()


@pytest.mark.parametrize(("preset", "optimiser"), [("traffic_junction", "soap"), ("simple_spread", "adam")])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, preset, optimiser):
    settings = SMALL | {"model.cell": "lstm", "algo.optimiser": optimiser}
    whole = train(preset, settings, out=tmp_path / "whole")
    half = train(preset, settings, out=tmp_path / "half", on_progress=lambda p: p.row["env_steps"] >= 1024)
    assert not half.finished
    rest = resume(half.path)
    assert same(saved(whole), saved(rest))
    assert [row.get("team_return") for row in rows(whole)] == [row.get("team_return") for row in rows(rest)]
    with pytest.raises(InputError, match=r"model\.width cannot change"):
        resume(half.path, ["model.width=32"])


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(tmp_path):
    run = train("traffic_junction", SMALL, out=tmp_path / "run")
    before = saved(run)
    with pytest.raises(RunError, match="not finite"):
        resume(run.path, {"steps": 10_000, "algo.lr": 1e30, "checkpoint.every_seconds": 0})
    assert same(saved(run), before)


def test_the_junction_is_learned_and_carries_over_to_other_sizes(tmp_path):
    settings = {"env.level": "easy", "steps": 150_000, "algo.games": 64, "evaluation.episodes": 500}
    run = train("traffic_junction", settings, out=tmp_path / "run")
    metrics = run.evaluation["metrics"]
    assert metrics["success_rate"]["low"] > 0.75  # never braking: 0.24
    assert metrics["cars_completed"]["low"] > 6  # never braking: 7.8

    policy, env = load_policy(run, seed=0), traffic_junction_v0.parallel_env(level="easy")
    successes = []
    for episode in range(60):
        observations, infos = env.reset(seed=episode)
        policy.reset()
        while env.agents:
            observations, _, _, _, infos = env.step(policy.act(observations, infos))
        successes.append(next(iter(infos.values()))["success_rate"])
    assert np.mean(successes) == pytest.approx(metrics["success_rate"]["mean"], abs=0.15)

    assert evaluate(run, {"env.n_agents": 3}, episodes=300)["metrics"]["success_rate"]["low"] > 0.75
    env = traffic_junction_v0.parallel_env(level="easy", n_agents=8)
    assert len(load_policy(run, agents=env.possible_agents).act(*env.reset(seed=0))) == 8
    larger = {"env.n_agents": 8, "init_from": run.path, "steps": 1, "algo.lr": 1e-5}
    grown = train("traffic_junction", settings | larger, out=tmp_path / "grown")
    assert grown.evaluation["metrics"]["success_rate"]["low"] > 0.6
    with pytest.raises(InputError, match="does not fit"):
        evaluate(run, {"env.level": "hard"})


def test_the_batch_shrinks_as_the_team_grows_and_an_impossible_one_is_refused():
    city = {"env.name": "traffic_junction", "env.level": "city"}
    algos = [
        make_plan(load_config(city, {"env.n_agents": size}))[0].config.algo for size in (10, 1000, 10_000)
    ]
    assert [(algo.games, algo.rollout) for algo in algos] == [(256, 32), (2, 32), (2, 8)]
    with pytest.raises(InputError, match=r"needs about .* GB"):
        make_plan(load_config(city, {"env.n_agents": 10_000, "algo.games": 100_000}))


def test_the_example_model_learns_to_speak(tmp_path):
    settings = {"env.name": TELL, "model.name": f"{ROOT}/examples/own_model.py:Loudest", "steps": 20_000}
    run = train(settings | IN_PROCESS, {"model.options.cost": 0.02}, out=tmp_path / "run")
    assert run.evaluation["metrics"]["success_rate"]["mean"] > 0.9  # a gate left at chance allows 0.63
    assert evaluate(run, mute=True)["metrics"]["success_rate"]["mean"] < 0.32
    heir = train(
        {"env.name": TELL, "init_from": run.path, "steps": 1} | IN_PROCESS,
        {"evaluation.episodes": 200},
        out=tmp_path / "heir",
    )
    assert heir.evaluation["metrics"]["success_rate"]["mean"] > 0.8


def test_commnet_learns_to_speak_under_stock_ppo():
    command = [sys.executable, ROOT / "examples/stock_rllib.py", TELL, "8"]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    assert float(output.split()[-1]) > 0.8  # chance: 0.25


class TestSeveralProcesses:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def local_ray():
        with ray_session(ResourcesConfig(cpus=4)):
            yield

    def test_two_learners_compute_the_gradient_of_one(self):
        """After one step from rest, Adam's first moment is a tenth of the gradient."""
        one_step = {"model.cell": "lstm", "algo.epochs": 1, "algo.minibatches": 1, "algo.max_grad_norm": 1e9}
        exact = {"algo.games": 53, "speed.precision": "float32"}
        plan, _ = make_plan(load_config("traffic_junction", SMALL | one_step | exact))
        gradients = []
        for learners in (0, 2):
            algorithm = TeamPPO(TeamPPOConfig().for_run(plan, Layout(0, learners, 0, 2, 1)))
            algorithm.start_from(first_state(plan, {}))
            algorithm.train()
            moments = section(algorithm.snapshot().optimisers["team"], "mean")
            gradients.append(10 * np.concatenate(list(moments.values())))
            cars = [block["games/acts"].sum() for block in algorithm.snapshot().blocks.values()]
            algorithm.stop()
        assert cars[0] != cars[1]
        assert np.abs(gradients[0]).max() > 1e-3
        np.testing.assert_allclose(gradients[1], gradients[0], atol=1e-6, rtol=1e-4)

    def test_two_runners_and_two_learners_learn_and_repeat_exactly(self, tmp_path):
        workers = {"resources.runners": 2, "resources.learners": 2, "resources.cpus": 4}
        settings = {"env.name": TELL, "steps": 8192, "algo.games": 8, "evaluation.episodes": 300}
        settings |= {"algo.optimiser": "soap"}  # whose learners also share their bases
        run = train(settings | workers, out=tmp_path / "run")
        assert run.evaluation["metrics"]["success_rate"]["mean"] > 0.95
        assert [row["env_steps"] for row in rows(run)] == list(range(256, 8193, 256))
        again = train(
            settings | workers, out=tmp_path / "again", on_progress=lambda p: p.row["env_steps"] > 1024
        )
        losses = [[row.get("policy_loss") for row in rows(each)[:5]] for each in (run, again)]
        assert losses[0] == losses[1]
        assert all(losses[0][1:])
