"""The study of docs/cloning.md: cloning and then PPO, against PPO from scratch, on the medium junction.

Each run trains in this process on one core. Stop at any time: the same command carries on.
"""

import argparse
from pathlib import Path

from huddle import rl, supervised
from huddle.supervised.cloning import record

EPISODES = 4000
ONE_CORE = [
    "resources.cpus=1",
    "resources.runners=0",
    "speed.compile=false",
    f"evaluation.episodes={EPISODES}",
]
# For budgets this short, both arms take more epochs on smaller batches than the preset does.
SCRATCH = ["algo.epochs=4", "algo.lr=6e-3"]
FINE_TUNING = ["algo.epochs=4", "algo.lr=5e-4", "algo.entropy=0.003", "algo.games=32", "env.curriculum=false"]
STEPS_PER_GAME = 1600  # from scratch: about 50 iterations, whatever the budget


def show(arm: str, seed: int, steps: int, evaluation: dict) -> None:
    failures, cars = (evaluation["metrics"][name] for name in ("failure_rate", "cars_completed"))
    interval = f"{failures['mean']:.2%} ({failures['low']:.2%} to {failures['high']:.2%})"
    print(f"| {arm} | {seed} | {steps:,} | {interval} | {cars['mean']:.1f} |", flush=True)


def ppo(out: Path, seed: int, steps: float, changes: list[str]) -> rl.Run:
    overrides = [*ONE_CORE, f"seed={seed}", f"steps={steps}", *changes]
    return rl.train("traffic_junction", overrides, out=out, carry_on=True)


def from_a_teacher(
    out: Path, teacher: str, seed: int, episodes: int, budgets: list[float], changes: list[str]
) -> None:
    """The recorded steps count as env steps. The teacher's own training does not."""
    data = out / f"{episodes}-episodes-{seed}.npz"
    if not data.exists():
        record(teacher, data, {"seed": seed}, episodes=episodes)
    settings = {"data": data, "seed": seed, "resources.cpus": 1}
    clone = supervised.train("clone", settings, out=out / f"clone-{episodes}-{seed}", carry_on=True)
    recorded = 40 * episodes
    played = rl.evaluate(clone, {"resources.cpus": 1}, episodes=EPISODES)
    show(f"{episodes} episodes cloned", seed, recorded, played)
    for steps in budgets:
        name = "-".join([f"tuned-{episodes}-{seed}-{steps:.0f}", *changes])
        run = ppo(out / name, seed, steps, [f"init_from={clone}", *FINE_TUNING, *changes])
        show(" ".join(["then PPO", *changes]), seed, recorded + run.env_steps, run.evaluation)


def from_scratch(out: Path, seed: int, steps: float, changes: list[str]) -> None:
    """The learning rate, the entropy bonus and the curriculum all run their course within `steps`."""
    name = "-".join([f"scratch-{seed}-{steps:.0f}", *changes])
    run = ppo(out / name, seed, steps, [*SCRATCH, f"algo.games={round(steps / STEPS_PER_GAME)}", *changes])
    show(" ".join(["PPO from scratch", *changes]), seed, run.env_steps, run.evaluation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("teacher", help="a finished run of `huddle train traffic_junction`")
    parser.add_argument("--out", type=Path, default=Path("runs/cloning-study"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[2, 3, 4])
    parser.add_argument("--episodes", type=int, nargs="*", default=[200], help="to record")
    parser.add_argument(
        "--tuning", type=float, nargs="*", default=[4096, 43008], help="env steps of PPO after cloning"
    )
    parser.add_argument("--scratch", type=float, nargs="*", default=[25600, 51200], help="budgets")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE", help="changes to every PPO run")
    given = parser.parse_args()
    print("| Policy | Seed | Env steps | Failures | Cars completed |\n|---|---|---|---|---|")
    for seed in given.seeds:
        for episodes in given.episodes:
            from_a_teacher(given.out, given.teacher, seed, episodes, given.tuning, given.set)
        for steps in given.scratch:
            from_scratch(given.out, seed, steps, given.set)


if __name__ == "__main__":
    main()
