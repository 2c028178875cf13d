"""One value for a team that shares its reward."""

import numpy as np
import pytest
import torch

from huddle.experiment.errors import InputError
from huddle.rl.actor import acting_call
from huddle.rl.block import Block
from huddle.rl.config import load_config
from huddle.rl.modules import build_module
from huddle.rl.plan import make_plan
from huddle.rl.user_code import make_games

TEAM_CRITIC = {"algo.critic": "team", "algo.team_reward": 1}


def fought(model):
    """A module, and its rows of battles in which fighters fall."""
    settings = {
        "env.name": "combat",
        "env.size": 5,
        "model": {"name": model, "cell": "gru"},
        "algo.gae_lambda": 0.5,
    }
    plan, _ = make_plan(load_config(None, settings | TEAM_CRITIC))
    (team,) = plan.teams
    module = build_module(team, plan.spec, "team", None)
    block = Block(make_games(plan.config, 8), plan.teams, {team.name: acting_call(module)}, [0])
    rows = block.sample(plan.config.algo, plan.sequence, np.random.default_rng(0)).rows[team.name]
    return module, {name: torch.from_numpy(column) for name, column in rows.items()}


@pytest.fixture(scope="module")
def battle():
    return fought("commnet")


@pytest.mark.parametrize(("model", "choice"), [("discrete", "choice/symbol0"), ("ic3net", "choice/gate0")])
def test_the_value_does_not_depend_on_what_an_agent_chose_to_send(model, choice):
    module, batch = fought(model)
    before, after = module.step(batch), module.step(batch | {choice: batch[choice] ^ 1})
    assert not torch.equal(before["log_prob"], after["log_prob"])
    assert torch.equal(before["values"], after["values"])


def test_the_fallen_and_the_standing_share_one_value_and_one_advantage(battle):
    module, batch = battle
    assert (batch["talks"].any(2) & ~batch["talks"].all(2)).sum() > 50
    values = module.step(batch)["values"]
    torch.testing.assert_close(values, batch["returns"] - batch["advantages"], atol=1e-5, rtol=0)
    for column in (values, batch["advantages"]):
        assert column.std() > 0.01
        assert torch.equal(column, column[:, :, :1].expand_as(column))


def test_the_state_reaches_only_the_value_whose_loss_never_reaches_the_policy(battle):
    module, batch = battle
    before, after = module.step(batch), module.step(batch | {"team/state": batch["team/state"] + 1})
    assert torch.equal(before["log_prob"], after["log_prob"])
    assert not torch.allclose(before["values"], after["values"])
    names, weights = zip(*module.named_parameters(), strict=True)
    gradients = torch.autograd.grad(before["values"].sum(), weights, allow_unused=True)
    assert [gradient is not None for gradient in gradients] == [name.startswith("critic.") for name in names]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env.name": "combat", "algo.team_reward": 0.5}, "Set algo.team_reward=1"),
        ({"env.name": "traffic_junction"}, "global state, and traffic_junction gives none"),
    ],
)
def test_a_team_critic_needs_a_state_and_one_reward(settings, message):
    with pytest.raises(InputError, match=message):
        make_plan(load_config(None, TEAM_CRITIC | settings))
