"""The one stopwatch that every trainer is timed by. It runs in the peers' environments too: no imports
beyond the standard library.

A driver is a script that takes one JSON job as its argument, and writes one JSON result to `job["result"]`.
"""

import json
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

RECENT_EPISODES = 2000
WARM_UP_SECONDS = 1.0  # after the first iteration


def read_job() -> dict[str, Any]:
    return json.loads(sys.argv[1])


def write_result(job: dict[str, Any], result: dict[str, Any]) -> None:
    Path(job["result"]).write_text(json.dumps(result))


class RecentReturn:
    """The mean return of the latest iterations that together hold `episodes` episodes or more."""

    def __init__(self, episodes: int = RECENT_EPISODES) -> None:
        self.needed = episodes
        self.held = 0
        self.iterations: deque[tuple[int, float]] = deque()

    def add(self, episodes: int, mean: float) -> None:
        self.iterations.append((episodes, mean))
        self.held += episodes
        while self.held - self.iterations[0][0] >= self.needed:
            self.held -= self.iterations.popleft()[0]

    @property
    def mean(self) -> float | None:
        if self.held < self.needed:
            return None
        return sum(episodes * mean for episodes, mean in self.iterations) / self.held


class Meter:
    """Told of each iteration's end, it cuts the run into start-up, warm-up and windows of whole iterations.

    The job ends after `windows` windows of `seconds` each, or at a recent return of `target`. With neither,
    it ends with the trainer's budget. `probe` gives the peak memory since its last call.
    """

    def __init__(self, job: dict[str, Any], probe: Callable[[], int] | None = None) -> None:
        self.job = job
        self.probe = probe
        self.recent = RecentReturn()
        self.windows: list[dict[str, float]] = []
        self.result: dict[str, Any] = {"windows": self.windows, "curve": []}
        # Seconds, env steps and agent steps at the start of the open window.
        self.edge: tuple[float, int, int] | None = None

    def now(self) -> float:
        """Seconds since the runner launched this process."""
        return time.time() - self.job["launched"]

    def iteration(
        self, env_steps: int, agent_steps: int, episodes: int = 0, mean_return: float = 0.0
    ) -> bool:
        """Takes the steps so far, and the episodes that ended in this iteration. True means stop."""
        now = self.now()
        first = self.result.setdefault("first_iteration_seconds", now)
        latest = agent_steps - self.result.get("agent_steps", 0)
        self.result.update(
            seconds=now, env_steps=env_steps, agent_steps=agent_steps, agent_steps_per_iteration=latest
        )
        if episodes:
            self.recent.add(episodes, mean_return)
        if self.edge is None:
            is_due = now - first >= self.job.get("warm_up", WARM_UP_SECONDS)
        else:
            is_due = now - self.edge[0] >= self.job["seconds"]
        if is_due:
            self._next_window(now, env_steps, agent_steps)
        if "target" in self.job:
            mean = self.recent.mean
            self.result["reached"] = mean is not None and mean >= self.job["target"]
            return self.result["reached"]
        return len(self.windows) >= self.job.get("windows", float("inf"))

    def finish(self, **extra: Any) -> None:
        write_result(self.job, self.result | {"recent_return": self.recent.mean} | extra)

    def _next_window(self, now: float, env_steps: int, agent_steps: int) -> None:
        memory = {"peak_bytes": self.probe()} if self.probe else {}
        if self.edge is not None:
            seconds = now - self.edge[0]
            self.windows.append(
                {
                    "env_steps_per_second": (env_steps - self.edge[1]) / seconds,
                    "agent_steps_per_second": (agent_steps - self.edge[2]) / seconds,
                    **memory,
                }
            )
            self.result["curve"].append([env_steps, self.recent.mean])
        self.edge = (now, env_steps, agent_steps)
