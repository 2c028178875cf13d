"""A rollout to test a model on."""

import numpy as np
import torch

from huddle.rl.actor import acting_call
from huddle.rl.block import Block
from huddle.rl.config import load_config
from huddle.rl.modules import build_module
from huddle.rl.plan import make_plan
from huddle.rl.user_code import make_games


def played(name, cell, **more):
    """A module with distinct weights, and its second rollout on the junction."""
    settings = {"model.name": name, "model.cell": cell, "model.width": 16, "model.exchanges": 2}
    plan, _ = make_plan(load_config("traffic_junction", settings | {"algo.rollout": 24} | more))
    (team,) = plan.teams
    module = build_module(team, plan.spec, "local", None)
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    block = Block(make_games(plan.config, 4), plan.teams, {team.name: acting_call(module)}, [0])
    for _ in range(2):
        rows = block.sample(plan.config.algo, plan.sequence, np.random.default_rng(0)).rows[team.name]
    return module, {key: torch.from_numpy(column) for key, column in rows.items()}
