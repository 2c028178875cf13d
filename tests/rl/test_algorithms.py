"""REINFORCE, training on labels, shaping, and channels whose choices are learned."""

from pathlib import Path

import numpy as np
import pytest
import torch

from huddle.experiment.errors import InputError
from huddle.rl import evaluate, train
from huddle.rl.actor import acting_call
from huddle.rl.block import Block
from huddle.rl.config import load_config
from huddle.rl.loss import SUMS, learning
from huddle.rl.modules import build_module
from huddle.rl.optimiser import BETAS, FlatAdam
from huddle.rl.plan import make_plan
from huddle.rl.user_code import make_games

TELL = f"{Path(__file__).parents[1]}/toy_games.py:Tell"
QUICK = {"resources.cpus": 1, "resources.runners": 0, "model.width": 32, "evaluation.episodes": 1000}


def sampled(game, settings, games=16):
    """A module, and the second sample that it plays."""
    plan, _ = make_plan(load_config(None, {"env.name": game, "model.width": 16} | settings))
    module = build_module(plan.teams[0], plan.spec, "local", None)
    block = Block(make_games(plan.config, games), plan.teams, {"team": acting_call(module)}, [0])
    for iteration in range(2):
        sample = block.sample(plan.config.algo, plan.sequence, np.random.default_rng(iteration))
    return module, sample


@pytest.mark.parametrize("rollout", [20, 50])
def test_reinforce_learns_from_the_returns_of_whole_episodes(rollout):
    """Episodes last up to 20 steps here, and about half end sooner."""
    game = {"env.level": "easy", "env.size": 3, "env.n_agents": 2}
    _, sample = sampled(
        "predator_prey", game | {"algo.name": "reinforce", "algo.rollout": rollout, "algo.gamma": 1}
    )
    rows, episodes = sample.rows["team"], sample.episodes
    assert len(set(episodes["episode_length"])) > 3
    assert rows["alive"].any(2).sum() == episodes["episode_length"].sum()
    openings = rows["returns"][rows["team/start"] & rows["alive"].all(2)].sum(1)
    np.testing.assert_allclose(sorted(openings), sorted(episodes["team_return"]), atol=1e-4)
    assert (len(openings) == 16) == (rollout == 20)


def test_the_update_is_reinforces_with_a_learned_baseline():
    module, sample = sampled("traffic_junction", {"env.level": "easy", "algo.name": "reinforce"})
    batch = {name: torch.from_numpy(column) for name, column in sample.rows["team"].items()}
    totals = learning(module, batch | {"coefficients": torch.tensor([0.2, 0, 0.06, 0, 1])})["totals"]
    now = module.step(batch)
    error = batch["returns"] - now["values"]
    papers_loss = (-now["log_prob"] * error.detach() + 0.03 * error.square())[batch["acts"]].sum()
    expected = torch.nn.utils.parameters_to_vector(
        torch.autograd.grad(papers_loss, list(module.parameters()))
    )
    assert (totals[: -len(SUMS)] - expected).norm() < 1e-4 * expected.norm()


def test_rmsprop_equals_torchs_once_its_average_has_filled():
    torch.manual_seed(0)
    ours, theirs = torch.nn.Linear(3, 2, bias=False), torch.nn.Linear(3, 2, bias=False)
    flat, reference = FlatAdam(ours, BETAS["rmsprop"]), torch.optim.RMSprop(theirs.parameters(), 0.1, 0.97)
    for gradient in torch.randn(400, 6):
        theirs.load_state_dict(ours.state_dict())
        flat.step(gradient, lr=0.1, max_norm=1e9)
        theirs.weight.grad = gradient.view(2, 3)
        reference.step()
    torch.testing.assert_close(ours.weight, theirs.weight, atol=1e-5, rtol=0)


def test_shaping_changes_the_returns_that_are_learned_and_no_metric():
    plain, shaped = (sampled("levers", {"algo.shaping": weight})[1] for weight in (0, 2))
    assert all(np.array_equal(plain.episodes[name], shaped.episodes[name]) for name in plain.episodes)
    levers = plain.rows["team"]["choice/player/discrete"][:, 0]  # [rounds, N, 1]
    alone = (levers == levers.transpose(0, 2, 1)).sum(2) == 1
    extra = shaped.rows["team"]["returns"] - plain.rows["team"]["returns"]
    np.testing.assert_allclose(extra[:, 0], 2 * alone / 4, atol=1e-5)


def test_the_junctions_shaping_is_the_price_of_braking():
    plain, shaped = (
        sampled("traffic_junction", {"algo.shaping": weight, "algo.gamma": 0})[1].rows["team"]
        for weight in (0, 0.5)
    )
    braked = plain["acts"] & (plain["choice/car/discrete"][..., 0] == 1)
    np.testing.assert_allclose(shaped["returns"] - plain["returns"], -0.5 * braked, atol=1e-5)


def test_labels_teach_the_lever_game_only_to_a_team_that_talks(tmp_path):
    small = {"env.name": "levers", "env.pool": 20, "env.n_agents": 3, "steps": 30_000, "algo.lr": 0.01}
    run = train(None, QUICK | small | {"algo.name": "supervised", "algo.games": 32}, out=tmp_path / "run")
    assert run.evaluation["metrics"]["score"]["low"] > 0.88  # chance: 0.56
    assert evaluate(run, mute=True)["metrics"]["score"]["high"] < 0.6


@pytest.mark.parametrize(
    "settings",
    [
        {"model.name": "discrete", "model.exchanges": 1},
        {"model.name": "ic3net"},
        {"model.name": "tarmac"},
        {"model.name": "fully_connected"},
        {"algo.name": "reinforce", "algo.rollout": 1, "algo.games": 32, "steps": 3000},
    ],
    ids=lambda settings: next(iter(settings.values())),
)
def test_what_only_one_agent_sees_reaches_the_other(tmp_path, settings):
    budget = {"env.name": TELL, "steps": 8000, "algo.rollout": 8, "algo.games": 32, "algo.lr": 5e-3}
    run = train(None, QUICK | budget | settings, out=tmp_path / "run")
    assert run.evaluation["metrics"]["success_rate"]["low"] > 0.7  # chance: 0.25


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env.name": "combat", "algo.name": "supervised"}, "combat gives none"),
        (
            {"env.name": "levers", "algo.name": "supervised", "model.name": "discrete"},
            "no labels for symbols",
        ),
        ({"env.name": "simple_spread", "algo.shaping": 1}, "simple_spread has no training aid"),
        ({"env.name": TELL, "algo.name": "reinforce"}, "states no time limit"),
    ],
)
def test_an_algorithm_that_does_not_fit_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make_plan(load_config(None, settings))
