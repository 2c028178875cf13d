"""Huddle's side of every training case, through the public `train`."""

import logging
import threading
import time
from contextlib import suppress
from typing import Any

import psutil
from meter import Meter, read_job

from huddle import rl
from huddle.experiment.run_folder import RunFolder


class PeakMemory:
    """The most resident memory that this process and its descendants hold together, polled every 10 ms."""

    def __init__(self) -> None:
        self.peak = 0
        self.family: list[psutil.Process] = []
        self.take()
        threading.Thread(target=self._watch, daemon=True).start()

    def take(self) -> int:
        """The peak since the last call."""
        self.family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        peak, self.peak = self.peak, 0
        return peak

    def _watch(self) -> None:
        while True:
            total = 0
            for process in self.family:
                with suppress(psutil.Error):
                    total += process.memory_info().rss
            self.peak = max(self.peak, total)
            time.sleep(0.01)


def flops_per_agent_step(run: Any) -> int:
    """Each matrix is applied once in sampling, and three times (forward and backward) in each epoch."""
    checkpoint = RunFolder.open(run.path).checkpoints.load(["weights*"])
    assert checkpoint is not None
    weights = [item for group in checkpoint.groups.values() for item in group.items()]
    entries = sum(array.size for name, array in weights if name.endswith("weight") and array.ndim == 2)
    return 2 * entries * (1 + 3 * run.config.algo.epochs)


class CompileNotices(logging.Handler):
    """Huddle logs when it finds no compiled code on disk, and has compiled it by the first iteration."""

    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self.meter = meter
        self.times: list[float] = []
        logging.getLogger("huddle").setLevel(logging.INFO)
        logging.getLogger("huddle").addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:  # such as a fall back to the slow path
            self.meter.result.setdefault("warnings", []).append(record.getMessage())
        elif record.getMessage().startswith("Compiling"):
            self.times.append(self.meter.now())

    def seconds(self) -> float:
        return self.meter.result["first_iteration_seconds"] - self.times[0] if self.times else 0.0


def main() -> None:
    job = read_job()
    meter = Meter(job, probe=PeakMemory().take if job.get("memory") else None)
    notices = CompileNotices(meter)

    def on_progress(progress: Any) -> bool:
        row = progress.row
        if "policy_loss" not in row:  # it only measured the observations' scale, which is start-up
            return False
        return meter.iteration(
            row["env_steps"], row["agent_steps"], row["episodes"], row.get("return_per_agent", 0.0)
        )

    run = rl.train(job["source"], job["overrides"], out="run", on_progress=on_progress)
    meter.finish(
        compile_seconds=notices.seconds(),
        flops_per_agent_step=flops_per_agent_step(run),
        metrics=run.evaluation and run.evaluation["metrics"],
        config=run.config.model_dump(mode="json"),
    )


if __name__ == "__main__":
    main()
