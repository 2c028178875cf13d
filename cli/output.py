"""What the commands print: numbers, evaluations and training progress."""

import os
import statistics
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..experiment.runs import Progress

SPEED_WINDOW = 20  # iterations


def say(line: str) -> None:
    """Print a line at once. Training goes on if the reader, such as `head`, has gone."""
    try:
        print(line, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep standard output clean of what the block prints, from Python, C or a child process."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def number(value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, *rows]:
        say("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_evaluation(evaluation: Mapping[str, Any]) -> None:
    key, noun = ("episodes", "fresh episode") if "episodes" in evaluation else ("samples", "test sample")
    say(f"Evaluation on {counted(evaluation[key], noun)}: mean [95% interval]")
    width = max(map(len, evaluation["metrics"]), default=0)
    for name, estimate in evaluation["metrics"].items():
        mean, low, high = (number(estimate[key]) for key in ("mean", "low", "high"))
        among = f"  in {counted(estimate['episodes'], 'episode')}" if "episodes" in estimate else ""
        interval = "unknown" if estimate["low"] is None else f"{low}, {high}"
        say(f"  {name:<{width}}  {mean:>9}  [{interval}]{among}")


class _Status:
    """Speed, time left and the latest value of the main metric, which rows without episodes lack."""

    def __init__(self) -> None:
        self._speeds: deque[float] = deque(maxlen=SPEED_WINDOW)
        self._metric = ""

    def update(self, progress: "Progress") -> str:
        self._speeds.append(progress.row[f"{progress.step_key}_per_second"])
        if (value := progress.row.get(progress.main_metric)) is not None:
            self._metric = f"  {progress.main_metric} {number(value)}"
        if len(self._speeds) == 1:  # the first iteration's time is mostly start-up
            return self._metric.strip()
        speed = statistics.median_high(self._speeds)
        steps_left = max(progress.total_steps - progress.done, 0)
        left = timedelta(seconds=round(steps_left / max(speed, 1e-3)))
        return f"{speed:,.0f} {progress.step_key.removeprefix('env_')}/s  {left} left{self._metric}"


@contextmanager
def progress_display() -> Iterator[Callable[["Progress"], None]]:
    """Yield the `on_progress` callback: a bar on a terminal, plain lines elsewhere."""
    if not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
        yield _PlainLines()
        return
    from rich import progress as rich

    status = _Status()
    text = rich.TextColumn("{task.description}", markup=False)
    with rich.Progress(
        rich.BarColumn(bar_width=20), rich.TaskProgressColumn(), text, refresh_per_second=4
    ) as bar:
        task = bar.add_task("Starting", total=None)

        def show(progress: "Progress") -> None:
            done, total = progress.done, progress.total_steps
            bar.update(task, completed=done, total=total, description=status.update(progress))

        try:
            yield show
        finally:
            bar.update(task, visible=bar.tasks[0].total is not None)


class _PlainLines:
    """The first and last iteration, and between them a line every 10 s, or less often in a long run."""

    def __init__(self) -> None:
        self._status = _Status()
        self._started = time.monotonic()
        self._next = 0.0

    def __call__(self, progress: "Progress") -> None:
        text, now = self._status.update(progress), time.monotonic()
        done, total = progress.done, progress.total_steps
        if now >= self._next or done >= total:
            self._next = now + min(max(10, (now - self._started) / 20), 300)
            unit = progress.step_key.replace("_", " ")
            say(f"{min(done / total, 1):4.0%}  {done:,} of {total:,} {unit}  {text}")
