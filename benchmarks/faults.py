"""Breaks a four-host Ray cluster under a training job, and checks what the run loses. Linux, as root.

    python benchmarks/faults.py runner runner-node cut-runner

The named faults strike one run, one after the other. It must finish with no gap or repeat in its metrics,
be fetched from storage that only the head has, and reach its score on the client.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import requests
from faults_hosts import DASHBOARD, STORAGE, Host, isolate

from huddle.cluster.jobs.client import Cluster
from huddle.experiment.run_folder import RunFolder
from huddle.rl.nodes import LEARNER_NODE, RUNNER_NODE

BATCH = 16 * 32
ITERATIONS_PER_FAULT = 20
CHECKPOINT_SECONDS = 3
CUT_SECONDS = 30
SCORE = 0.9
LEARNER_TITLE = "ray::_WrappedExecutable"  # RLlib's wrapper around the learner
# The example's game, slowed down so that a short run outlasts its faults.
SLOW_GAME = """
import time
from own_game import Corridor

class SlowCorridor(Corridor):
    def step(self, actions):
        time.sleep(0.0015)
        return super().step(actions)
"""


class Drill:
    def __init__(self, folder: Path, iterations: int) -> None:
        self.laptop, self.folder, self.steps = folder / "laptop", folder, iterations * BATCH
        self.laptop.mkdir()
        (folder / "storage").mkdir()
        shutil.copy(Path(__file__).parents[1] / "examples/own_game.py", self.laptop)
        (self.laptop / "slow.py").write_text(SLOW_GAME)
        self.run = RunFolder(folder / "storage/run")
        self.seen: list[dict[str, Any]] = []  # the metrics as they were before the last rewind
        self.start_cluster()

    def start_cluster(self) -> None:
        self.hosts: list[Host] = []
        self.head = Host(10, "head", self.folder, self.folder / "storage")
        self.until(_dashboard_is_up)
        self.cluster = Cluster(DASHBOARD)
        self.learner = Host(11, LEARNER_NODE, self.folder)
        self.runners = [Host(number, RUNNER_NODE, self.folder) for number in (12, 13)]
        self.hosts = [self.head, self.learner, *self.runners]
        self.until(lambda: self.cluster._do_request("GET", "/api/v0/nodes").text.count('"ALIVE"') == 4)

    def huddle(self, *words: str, check: bool = True) -> str:
        command = [sys.executable, "-m", "huddle.cli", *words]
        return subprocess.run(command, cwd=self.laptop, check=check, stdout=subprocess.PIPE, text=True).stdout

    def submit(self) -> None:
        config = f"env.name=slow.py:SlowCorridor model.name=commnet algo.games=16 steps={self.steps}"
        config += f" checkpoint.every_seconds={CHECKPOINT_SECONDS} evaluation.episodes=0 resources.runners=2"
        output = self.huddle(
            "submit", "--address", DASHBOARD, "--", "train", *config.split(), "--out", f"{STORAGE}/run"
        )
        self.job = re.findall(r"Submitted job (\S+)\.", output)[0]

    def until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + 240
        while not condition():
            for host in self.hosts:
                host.check()
            if time.monotonic() > deadline:
                raise TimeoutError("The run has stalled.")
            time.sleep(1)

    def log(self) -> str:
        return self.cluster.get_job_logs(self.job)

    def has_ended(self) -> bool:
        return self.cluster.get_job_status(self.job).is_terminal()

    def goes_on(self, iterations: int = 3) -> None:
        target = len(self.run.metrics.read()) + iterations
        self.until(lambda: len(self.run.metrics.read()) >= target or self.has_ended())
        if self.has_ended():
            raise RuntimeError(f"The job ended before its faults were over:\n{self.log()}")

    def says_after(self, action: Callable[[], None], text: str) -> None:
        before = self.log().count(text)
        action()
        self.until(lambda: self.log().count(text) > before or self.has_ended())

    def strike(self, action: Callable[[], None]) -> Callable[[], None]:
        """`action`, which also notes how far the run had come."""

        def noted() -> None:
            self.seen = self.run.metrics.read()
            action()

        return noted

    def lose_runner(self) -> None:
        self.says_after(self.strike(lambda: self.runners[0].kill("ray::TeamRunner")), "is back; 2 of 2")

    def lose_runner_node(self) -> None:
        self.says_after(self.strike(self.runners[1].power_off), "was lost; 1 of 2")
        self.goes_on()
        self.says_after(self.runners[1].boot, "is back; 2 of 2")

    def lose_learner(self) -> None:
        self.says_after(self.strike(lambda: self.learner.kill(LEARNER_TITLE)), "A learner was lost")

    def lose_learner_node(self) -> None:
        self.says_after(self.strike(self.learner.power_off), "A learner was lost")
        self.learner.boot()

    def lose_driver(self) -> None:
        self.strike(lambda: self.head.kill("huddle.cli train"))()
        self.until(self.has_ended)
        self.submit()

    def lose_head(self) -> None:
        self.strike(self.head.power_off)()
        for host in (self.learner, *self.runners):  # as their supervisors would, once Ray has exited there
            host.power_off()
        self.start_cluster()
        self.submit()

    def cut_off(self, host: Host) -> None:
        self.strike(host.unplug)()
        time.sleep(CUT_SECONDS)
        host.plug_in()
        self.goes_on()
        self.until(
            lambda: (log := self.log()).count("was lost;") <= log.count("is back;") or self.has_ended()
        )

    def loss(self) -> tuple[int, float]:
        """The env steps that were played again, and the seconds that they had taken."""
        rows = self.run.metrics.read()
        lost = [row for row in self.seen if row not in rows]
        start = self.seen[-len(lost) - 1]["seconds"] if len(lost) < len(self.seen) else 0
        return len(lost) * BATCH, lost[-1]["seconds"] - start if lost else 0.0

    def finish(self) -> float:
        """The fetched run's success rate."""
        self.until(self.has_ended)
        if self.cluster.get_job_status(self.job).value != "SUCCEEDED":
            raise RuntimeError(self.log())
        self.huddle("jobs", "fetch", self.job, "--address", DASHBOARD, "--out", "home")
        steps = [row["env_steps"] for row in RunFolder(self.laptop / "home").metrics.read()]
        if steps != list(range(BATCH, self.steps + 1, BATCH)):
            raise RuntimeError(f"The metrics have a gap or a repeat: {steps}")
        return json.loads(self.huddle("eval", "home", "--episodes=200", "--json"))["metrics"]["success_rate"][
            "mean"
        ]


FAULTS: dict[str, Callable[[Drill], None]] = {
    "runner": Drill.lose_runner,
    "runner-node": Drill.lose_runner_node,
    "learner": Drill.lose_learner,
    "learner-node": Drill.lose_learner_node,
    "driver": Drill.lose_driver,
    "head": Drill.lose_head,
    "cut-runner": lambda drill: drill.cut_off(drill.runners[0]),
    "cut-learner": lambda drill: drill.cut_off(drill.learner),
}


def _dashboard_is_up() -> bool:
    try:
        return requests.get(f"{DASHBOARD}/api/gcs_healthz", timeout=2).ok
    except requests.RequestException:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("faults", nargs="+", choices=FAULTS)
    parser.add_argument("--doctor", action="store_true", help="first show what `huddle doctor` finds")
    arguments = parser.parse_args()
    isolate()
    folder = Path(tempfile.mkdtemp(prefix="huddle-faults-"))
    print(f"Logs are in {folder}", flush=True)
    drill = Drill(folder, ITERATIONS_PER_FAULT * (len(arguments.faults) + 1))
    if arguments.doctor:
        print(drill.huddle("doctor", "--address", DASHBOARD, "--storage", STORAGE, check=False), flush=True)
    drill.submit()
    sound = True
    for name in arguments.faults:
        drill.goes_on(5)
        start = time.monotonic()
        FAULTS[name](drill)
        drill.goes_on()
        steps, seconds = drill.loss()
        sound &= seconds <= CHECKPOINT_SECONDS
        print(
            f"{name}: over after {time.monotonic() - start:.0f} s; "
            f"{steps:,} env steps ({seconds:.1f} s of training) played again",
            flush=True,
        )
    score = drill.finish()
    (folder / "job.log").write_text(drill.log())
    print(f"Finished {drill.steps:,} env steps with no gap or repeat. Success rate {score:.3f}.")
    sys.exit(0 if sound and score >= SCORE else 1)


if __name__ == "__main__":
    main()
