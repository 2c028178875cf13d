"""What the tests of outside games share."""

import json
import tempfile
from pathlib import Path

from huddle.pettingzoo_envs.loading_files import import_file
from huddle.rl import evaluate, train
from huddle.rl.actor import acting_call
from huddle.rl.modules import adopt_weights, build_module
from huddle.rl.saved import SavedTeams

ROOT = Path(__file__).parents[2].resolve()
TOYS = ROOT / "tests" / "toy_games.py"
toys = import_file(TOYS, TOYS.parent)


def learn(folder, game, *overrides, steps=6000, quick=True):
    """Train a toy game, or any other that is named in full, in this process.

    `quick` draws the default batch of 256 steps from more games, which takes fewer calls of the model.
    """
    config = {
        "env": {"name": f"{TOYS}:{game}" if isinstance(game, str) and game.isidentifier() else game},
        "steps": steps,
        "algo": {"games": 32, "rollout": 8} if quick else {},
        "resources": {"runners": 0, "cpus": 1},
        "evaluation": {"episodes": 0},
    }
    return train(config, list(overrides), out=Path(tempfile.mkdtemp(dir=folder), "run"))


def score(run, *overrides, metric="return_per_agent", episodes=400, **options):
    return evaluate(run.path, list(overrides), episodes=episodes, **options)["metrics"][metric]["mean"]


def rows(run):
    return [json.loads(line) for line in Path(run.path, "metrics.jsonl").read_text().splitlines()]


def play(policy, env, seed):
    """One episode's return for each agent, in PettingZoo's own loop."""
    returns = dict.fromkeys(env.possible_agents, 0.0)
    observations, infos = env.reset(seed=seed)
    policy.reset()
    while env.agents:
        observations, rewards, _, _, infos = env.step(policy.act(observations, infos, env.agents))
        for agent, reward in rewards.items():
            returns[agent] += reward
    return returns


def training_module(run, critic):
    saved = SavedTeams.load(run.path)
    team = saved.team("team")
    module = build_module(team, saved.spec, critic, None)
    adopt_weights(module, saved.weights["team"], run.path)
    return team, acting_call(module)
