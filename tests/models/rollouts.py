"""Rollouts to test a model on."""

import numpy as np
import torch

from huddle.rl.actor import acting_call
from huddle.rl.block import Block
from huddle.rl.config import load_config
from huddle.rl.modules import build_module
from huddle.rl.plan import make_plan
from huddle.rl.user_code import make_games


def shaken(config, games, spread):
    """A module far from its initial weights, which would hide differences; its plan; and its block."""
    plan, _ = make_plan(config)
    (team,) = plan.teams
    module = build_module(team, plan.spec, "local", None)
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.add_(spread * torch.randn_like(parameter))
    return module, plan, Block(make_games(config, games), plan.teams, {"team": acting_call(module)}, [0])


def played(name, cell, **more):
    """A module with distinct weights, and its second rollout on the junction."""
    settings = {"model.name": name, "model.cell": cell, "model.width": 16, "model.exchanges": 2}
    config = load_config("traffic_junction", settings | {"algo.rollout": 24} | more)
    module, plan, block = shaken(config, games=4, spread=0.1)
    for _ in range(2):
        rows = block.sample(plan.config.algo, plan.sequence, np.random.default_rng(0)).rows["team"]
    return module, {key: torch.from_numpy(column) for key, column in rows.items()}
