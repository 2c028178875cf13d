"""Play a game with an exported policy. The policy needs only numpy and onnxruntime.

huddle export runs/junction -o junction
python examples/play_onnx.py junction huddle.pettingzoo_envs.traffic_junction_v0:parallel_env
"""

import argparse
import json
import runpy
import sys
from importlib import import_module
from pathlib import Path

parser = argparse.ArgumentParser(description="Play a PettingZoo game with an exported policy.")
parser.add_argument("export", type=Path, help="the folder that `huddle export` wrote")
parser.add_argument(
    "game", help="MODULE:CALLABLE or FILE.py:CALLABLE, which makes a PettingZoo parallel game"
)
parser.add_argument("--settings", type=json.loads, default={}, help="JSON, laid over those of training")
parser.add_argument("--episodes", type=int, default=5)
arguments = parser.parse_args()

module, _, factory = arguments.game.partition(":")
folder, module = (Path(module).parent, Path(module).stem) if module.endswith(".py") else (Path(), module)
sys.path.insert(0, str(folder.resolve()))
settings = json.loads((arguments.export / "export.json").read_bytes())["game_settings"] | arguments.settings
env = getattr(import_module(module), factory or "parallel_env")(**settings)
# In a project of your own, copy the export there and import this class from it.
OnnxPolicy = runpy.run_path(arguments.export / "onnx_policy.py")["OnnxPolicy"]
policy = OnnxPolicy(arguments.export, agents=env.possible_agents, seed=0)

for episode in range(arguments.episodes):
    observations, infos = env.reset(seed=episode)
    policy.reset()
    team_return = 0.0
    while env.agents:
        observations, rewards, _, _, infos = env.step(policy.act(observations, infos, env.agents))
        team_return += sum(rewards.values())
    print(f"episode {episode}: team return {team_return:.2f}")
