"""Replays recorded episodes with an export alone: `python replay_export.py EXPORT FILE` rewrites FILE."""

import pickle
import runpy
import sys
from pathlib import Path


def replay(folder, episode):
    """The actions, and each team's outputs, at each step."""
    agents, steps = episode
    policy = runpy.run_path(f"{folder}/onnx_policy.py")["OnnxPolicy"](folder, agents=agents, seed=0)
    played = []
    for step in steps:
        played.append((policy.act(*step), [team.outputs for team in policy.teams.values()]))
    return played


if __name__ == "__main__":
    folder, file = sys.argv[1], Path(sys.argv[2])
    played = [replay(folder, episode) for episode in pickle.loads(file.read_bytes())]
    assert not {"huddle", "torch", "ray", "gymnasium"} & sys.modules.keys()
    file.write_bytes(pickle.dumps(played))
