"""The control of `huddle analyze` in which agents hear the messages of another game."""

import pytest
import torch

from huddle.analysis.inspection.worth import shuffle
from huddle.models.channel_layers import Links
from huddle.rl.config import load_config
from huddle.rl.modules import build_module
from huddle.rl.plan import make_plan


@pytest.mark.parametrize("model", ["commnet", "tarmac", "fully_connected"])
def test_an_agent_hears_its_team_mates_of_another_game_but_never_its_other_self(model):
    plan, _ = make_plan(load_config(None, ["env.name=levers", "env.n_agents=3", f"model.name={model}"]))
    module = build_module(plan.teams[0], plan.spec, None, None)
    assert shuffle(module)
    vectors = torch.randn(2, 3, 64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    heard = module.streams.layer(0).deliver(vectors, vectors, Links(torch.ones(2, 3, dtype=torch.bool), None))
    (influence,) = torch.autograd.grad(heard[0, 0].square().sum(), vectors)  # on slot 0 of game 0
    hears = (influence.abs().amax(-1) > 1e-6).tolist()
    assert hears == [[model != "commnet", False, False], [False, True, True]]
