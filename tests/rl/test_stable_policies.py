"""The stability loss in PPO, and evaluation under observation noise."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.distributions import Categorical, Normal, kl_divergence

from huddle.experiment.errors import InputError
from huddle.models.draws import Draws
from huddle.rl import evaluate, train
from huddle.rl.actor import acting_call
from huddle.rl.block import Block
from huddle.rl.config import load_config
from huddle.rl.modules import build_module
from huddle.rl.observation_noise import noisy_observations
from huddle.rl.plan import make_plan
from huddle.rl.playback import Playback

SEES = f"{Path(__file__).parents[1]}/toy_games.py:Sees"


def test_the_divergence_is_the_kl_of_every_choice_that_counts():
    torch.manual_seed(0)
    logits = torch.randn(2, 4, 3, 2, 2, 5, requires_grad=True)  # clean and noisy [B, T, n, K, A]
    means, log_stds = torch.randn(2, 4, 3, 1, 6), torch.randn(2, 6) / 3
    acts = torch.rand(4, 3, 3) < 0.7
    clean, noisy = (Draws({"a": torch.zeros(4, 3, 2, 2, 5), "b": torch.zeros(4, 3, 1, 6)}, {}) for _ in "cn")
    for side, draws in enumerate((clean, noisy)):
        draws.categorical("a", logits[side], acts[:, :, :2])
        draws.gaussian("b", means[side], log_stds[side], acts[:, :, 2:], first_slot=2)
    discrete = kl_divergence(*(Categorical(logits=side) for side in logits))
    continuous = kl_divergence(*map(Normal, means, log_stds.exp()))
    divergence = clean.divergence(noisy, 3)
    torch.testing.assert_close(divergence, acts * torch.cat([discrete.sum(-1), continuous.sum(-1)], 2))
    divergence.sum().backward()
    assert not logits.grad[0].any()
    assert logits.grad[1].any()


def test_noise_follows_each_features_spread():
    plan, _ = make_plan(load_config("simple_spread"))
    module = build_module(plan.teams[0], plan.spec, None, None)
    ((name, normaliser),) = module.normalised.items()
    normaliser.std.copy_(torch.logspace(-2, 2, len(normaliser.std)))
    columns = {name: torch.zeros(2000, 1, 3, len(normaliser.std)), "acts": torch.ones(2000, 1, 3)}
    noisy = noisy_observations(module, columns, 0.5, np.random.default_rng(0))
    assert list(noisy) == [name]
    torch.testing.assert_close(noisy[name].std((0, 1, 2)), 0.5 * normaliser.std, rtol=0.05, atol=0)


def mean_instability(playback, deviation):
    (module,), random = playback.modules().values(), np.random.default_rng(0)
    block = Block(playback.games(300), playback.teams, {"team": acting_call(module)}, [0])
    inputs = block.actors[0].read(block.env.view(), block.start, random)
    columns = {name: torch.from_numpy(column) for name, column in inputs.items()}
    noisy = noisy_observations(module, columns, deviation, random)
    return module.step(columns | {f"noisy/{name}": part for name, part in noisy.items()})[
        "instability"
    ].mean()


def test_noise_costs_score_and_moves_a_stable_policy_less(tmp_path):
    settings = {"env.name": SEES, "steps": 3000, "algo.games": 16, "algo.rollout": 8, "algo.lr": 5e-3}
    settings |= {"resources.cpus": 1, "resources.runners": 0, "algo.stability_noise": 1.5}
    moved = []
    for weight in (0, 1):
        run = train(None, settings | {"algo.stability": weight}, out=tmp_path / str(weight))
        clean, noisy = (evaluate(run, {"evaluation.observation_noise": level})["metrics"] for level in (0, 1))
        assert clean["return_per_agent"]["low"] > 0.9 > noisy["return_per_agent"]["high"]
        moved.append(mean_instability(Playback.open(run.path), 1.5))
    assert moved[1] < 0.8 * moved[0]
    with pytest.raises(InputError, match="Only `huddle eval`"):
        Playback.open(run.path, {"evaluation.observation_noise": 1})
