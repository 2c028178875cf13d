"""A scaling study: a grid over the team size, in which every policy also plays at the other sizes."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...experiment.config import WandbConfig
from ...experiment.errors import InputError, unknown_name
from ...experiment.extras import require
from ...experiment.run_folder import RunFolder
from ...experiment.statistics import Estimate
from ...experiment.tracking import Tracker, check_wandb
from ...rl.config import TrainConfig
from ...rl.user_code import make_games
from .folder import SweepFolder, Trial
from .plan import Sweep, load_sweep
from .ranking import as_csv
from .run import metric_of, run_trials
from .supplier import Search

TABLE = "scale.csv"
PLOT = "scale.png"
SUMMARY = "summary"  # the folder of the W&B run that holds the table and the plot
MAX_SIZES = 20


@dataclass(frozen=True)
class Size:
    """One trained team."""

    agents: int
    scores: dict[int, Estimate]  # by the size that it played at
    env_steps_per_second: float
    agent_steps_per_second: float
    peak_memory_mb: float
    peak_gpu_memory_mb: float | None


@dataclass(frozen=True)
class ScaleResult:
    path: str
    metric: str
    sizes: list[Size]
    failed: list[Trial]
    interrupted: bool


def run_scale(
    source: str | None,
    agents: Sequence[int],
    overrides: Sequence[str] = (),
    *,
    out: str | Path | None = None,
    parallel: int = 1,
    episodes: int = 1000,
    metric: str | None = None,
    key: str = "env.n_agents",
) -> ScaleResult:
    """Train `source` at each team size that `out` does not hold yet, then write the table and the plot."""
    agents = sorted(set(agents))
    if not 0 < len(agents) <= MAX_SIZES:
        raise InputError(f"A study takes 1 to {MAX_SIZES} team sizes, not {len(agents)}.")
    file = {
        "method": "grid",
        "command": ["huddle", "train", *([source] if source else []), "${args}", *overrides],
        "parameters": {key: {"values": agents}},
        "metric": {"name": metric, "goal": "maximize"} if metric else None,
    }
    require("sweeps", "matplotlib")
    sweep = load_sweep(file, origin="The study")
    if not isinstance(config := sweep.configs[0], TrainConfig):
        raise InputError(f"A scaling study trains teams in a game, and {config.task} is a supervised task.")
    game = make_games(config, 1)
    game.close()
    check_wandb(config.wandb)
    name = f"scale-{Path(source).stem}" if source else "scale"
    with SweepFolder(out, name, sweep.definition() | {"episodes": episodes}) as folder:
        study = _Study(sweep, folder, key, episodes, game.spec.size_free)
        interrupted = run_trials(study, parallel)
        metric, trials = metric_of(study), folder.trials.values()
        sizes = [_measure(folder, trial, key, metric) for trial in trials if trial.state == "finished"]
        sizes.sort(key=lambda size: size.agents)
        if sizes and not interrupted:
            _write(study, sizes, metric, source or config.env.name)
        return ScaleResult(
            folder.path, metric, sizes, [t for t in trials if t.state == "failed"], interrupted
        )


class _Study(Search):
    shares_processes = False  # a process's peak memory never falls, so each size needs a new one

    def __init__(self, sweep: Sweep, folder: SweepFolder, key: str, episodes: int, size_free: bool) -> None:
        self.agents: list[int] = sweep.parameters[key].values
        self._key, self._episodes, self._size_free = key, episodes, size_free
        super().__init__(sweep, folder, len(self.agents))

    def job_options(self, trial: Trial) -> dict[str, Any]:
        sizes = self.agents if self._size_free else [trial.parameters[self._key]]
        return {"evaluations": {str(size): {self._key: size} for size in sizes}, "episodes": self._episodes}


def _measure(folder: SweepFolder, trial: Trial, key: str, metric: str) -> Size:
    """Speeds are medians over the iterations, so that compiling the game does not count."""
    rows = RunFolder.open(folder.run_path(trial)).metrics.read()
    speed = statistics.median(row["env_steps_per_second"] for row in rows)
    if (own := trial.evaluations.get(str(trial.parameters[key]))) and metric not in own:
        raise unknown_name("metric of an evaluation", metric, own)
    return Size(
        agents=trial.parameters[key],
        scores={int(size): scores[metric] for size, scores in trial.evaluations.items() if metric in scores},
        env_steps_per_second=speed,
        agent_steps_per_second=speed * rows[-1]["agent_steps"] / rows[-1]["env_steps"],
        # Rows add up all of the run's processes, but only between iterations.
        peak_memory_mb=max(trial.process_peak_mb, *(row["peak_memory_mb"] for row in rows)),
        peak_gpu_memory_mb=max(row.get("peak_gpu_memory_mb") or 0 for row in rows) or None,
    )


def _write(study: _Study, sizes: list[Size], metric: str, title: str) -> None:
    from .scale_plot import draw

    costs = ["env_steps_per_second", "agent_steps_per_second", "peak_memory_mb", "peak_gpu_memory_mb"]
    header = ["trained_agents", "evaluated_agents", metric, "low", "high", *costs]
    rows = [
        [size.agents, played, score["mean"], score["low"], score["high"]]
        + [getattr(size, name) if played == size.agents else None for name in costs]
        for size in sizes
        for played, score in sorted(size.scores.items())
    ]
    picture = draw(sizes, metric, title)
    study.folder.write(TABLE, as_csv(header, rows))
    study.folder.write(PLOT, picture)

    account = WandbConfig.validate(study.config_of(Trial(SUMMARY, {}))["wandb"])
    if not account.project:
        return
    path = study.folder.storage.path_of(SUMMARY)
    config = {"source": title, "agents": study.agents, "metric": metric}
    folder = (
        RunFolder.open(path, write=True)
        if RunFolder.exists(path)
        else RunFolder.create(path, SUMMARY, config)
    )
    with folder, Tracker(folder, account, step_key="agents") as tracker:
        for row in rows:
            if row[0] == row[1]:
                tracker.log({"agents": row[0]} | dict(zip(header[2:], row[2:], strict=True)))
        tracker.show_table("table", header, rows)
        tracker.show_picture("plot", picture)
