"""Trains, evaluates and resumes five unmodified outside games through the command line, on tiny budgets.

    python benchmarks/outside_games.py [GAME ...] [--out DIR]

It shows that each game works from end to end, not how well it is learned.
Needs: pip install mpe2 supersuit magent2 pymunk "pettingzoo[sisl]"
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PISTON_WRAPPERS = (
    "[color_reduction_v0, {name: resize_v1, x_size: 32, y_size: 64}, {name: frame_stack_v1, stack_size: 3}]"
)
# Name -> (env steps, settings)
GAMES = {
    "simple_tag": (
        2000,
        ["env.name=mpe/simple_tag-v4", "teams.hunters.agents=adversary_*", "teams.prey.agents=agent_*"],
    ),
    "pursuit": (1000, ["env.name=sisl/pursuit-v6"]),
    "multiwalker": (1000, ["env.name=sisl/multiwalker-v10"]),
    "pistonball": (300, ["env.name=butterfly/pistonball-v6", f"env.wrappers={PISTON_WRAPPERS}"]),
    "battle": (
        200,
        ["env.name=magent2.environments.battle_v4", "teams.red.agents=red_*", "teams.blue.agents=blue_*"],
    ),
}


def huddle(*arguments: str) -> str:
    print(f"$ huddle {shlex.join(arguments)}", flush=True)
    return subprocess.check_output([sys.executable, "-m", "huddle.cli", *arguments], text=True)


def last_row(run: Path) -> dict[str, float]:
    return json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])


def try_game(name: str, run: Path) -> None:
    steps, settings = GAMES[name]
    start = time.monotonic()
    huddle("train", *settings, f"steps={steps}", "evaluation.episodes=0", "--out", str(run))
    trained = last_row(run)
    metrics = json.loads(huddle("eval", str(run), "--episodes", "2", "--json"))["metrics"]
    huddle("resume", str(run), f"steps={2 * trained['env_steps']}")
    resumed = last_row(run)
    if resumed["env_steps"] <= trained["env_steps"] or not any(
        key.endswith("policy_loss") for key in resumed
    ):
        sys.exit(f"{name} did not go on learning: {resumed}")
    returns = {key: round(value["mean"], 2) for key, value in metrics.items() if "return_per_agent" in key}
    print(
        f"{name}: {trained['env_steps']} env steps, {returns}, resumed to {resumed['env_steps']}, "
        f"{time.monotonic() - start:.0f} s in all\n",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("games", nargs="*", metavar="GAME", help=f"Default: {' '.join(GAMES)}")
    parser.add_argument("--out", type=Path, help="Keep the runs here.")
    options = parser.parse_args()
    if unknown := set(options.games) - GAMES.keys():
        parser.error(f"Unknown game {unknown.pop()!r}. Choices: {', '.join(GAMES)}.")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.games or GAMES:
            try_game(name, (options.out or Path(scratch)) / name)


if __name__ == "__main__":
    main()
